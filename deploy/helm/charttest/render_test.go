package charttest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
)

const chartDir, namespace = "../mayfly", "shop"

func init() {
	utilruntime.Must(monitoringv1.AddToScheme(scheme.Scheme))
	slog.SetLogLoggerLevel(slog.LevelWarn) // Helm's loader remarks on each symbolic link
}

// strict refuses a field that is unknown, repeated or in the wrong case.
var strict = serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()

type object interface {
	runtime.Object
	metav1.Object
}

// objects are those of a release, or of a namespace.
type objects []object

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parseValues(t testing.TB, text string) common.Values {
	t.Helper()
	values, err := loader.LoadValues(strings.NewReader(text))
	must(t, err)
	return values
}

// render gives the release mayfly, for values in YAML and a namespace that holds live.
func render(t testing.TB, values string, live ...object) objects {
	t.Helper()
	rendered, _, err := renderRelease("mayfly", parseValues(t, values), live)
	must(t, err)
	return rendered
}

func renderRelease(name string, values common.Values, live objects) (rendered objects, notes string, err error) {
	chart, err := loader.Load(chartDir)
	if err != nil {
		return nil, "", err
	}
	scope, err := util.ToRenderValues(chart, values, common.ReleaseOptions{Name: name, Namespace: namespace}, nil)
	if err != nil {
		return nil, "", err
	}
	files, err := engine.RenderWithClientProvider(chart, scope, lookup{live: live})
	if err != nil {
		return nil, "", err
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if path.Base(file) == "NOTES.txt" {
			notes = files[file]
			continue
		}
		decoded, err := decode(files[file])
		if err != nil {
			return nil, "", fmt.Errorf("%s: %w\n%s", file, err, files[file])
		}
		rendered = append(rendered, decoded...)
	}
	return rendered, notes, nil
}

func decode(text string) (decoded objects, err error) {
	documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return decoded, nil
		} else if err != nil {
			return nil, err
		}
		if strings.Trim(string(document), "-\n ") == "" {
			continue
		}
		o, _, err := strict.Decode(document, nil, nil)
		if err != nil {
			return nil, err
		}
		decoded = append(decoded, o.(object))
	}
}

func kindOf(o object) string {
	kinds, _, err := scheme.Scheme.ObjectKinds(o)
	utilruntime.Must(err)
	return kinds[0].Kind
}

// lookup answers the templates' function of that name, which needs only Get.
type lookup struct {
	dynamic.NamespaceableResourceInterface
	live            objects
	kind, namespace string
}

func (l lookup) GetClientFor(_, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	l.kind = kind
	return l, true, nil
}

func (l lookup) Namespace(name string) dynamic.ResourceInterface {
	l.namespace = name
	return l
}

func (l lookup) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (
	*unstructured.Unstructured, error,
) {
	for _, o := range l.live {
		if kindOf(o) == l.kind && o.GetName() == name && o.GetNamespace() == l.namespace {
			fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
			return &unstructured.Unstructured{Object: fields}, err
		}
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{Resource: l.kind}, name)
}

// all returns the objects of one type.
func all[T object](among objects) (found []T) {
	for _, o := range among {
		if typed, ok := o.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

func find[T object](among objects, name string) (found T, ok bool) {
	for _, o := range all[T](among) {
		if o.GetName() == name {
			return o, true
		}
	}
	return found, false
}

func named[T object](t testing.TB, among objects, name string) T {
	t.Helper()
	found, ok := find[T](among, name)
	if !ok {
		t.Fatalf("there is no %T named %s", found, name)
	}
	return found
}

func selects(selector, podLabels map[string]string) bool {
	return len(selector) > 0 && labels.SelectorFromSet(selector).Matches(labels.Set(podLabels))
}
