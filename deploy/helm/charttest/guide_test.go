//go:build integration

package charttest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"
	appsv1 "k8s.io/api/apps/v1"
)

var (
	consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```$")
	// A command is a here-document, or lines joined by backslashes. What it prints follows.
	commandAndOutput = regexp.MustCompile(`(?m)^\$ (.*<<EOF\n(?s:.*?)\nEOF|(?:.*\\\n)*.*)\n((?:[^$].*\n)*)`)
	forwardedPort    = regexp.MustCompile(`port-forward \S+ (\d+):`)
)

// A reader follows the guide. It plays helm and kubectl, with only the commands and flags that the guide uses.
type reader struct {
	*kube
	dir    string
	values map[string]any // of the last install or upgrade
	// forwards has a free port in place of each that the guide names.
	forwards map[string]net.Listener
}

func TestTheGuide(t *testing.T) {
	for _, tool := range []string{"redis-cli", "openssl"} {
		_, err := exec.LookPath(tool)
		need(t, tool, err)
	}
	r := &reader{kube: newKube(t), dir: t.TempDir(), forwards: map[string]net.Listener{}}
	r.skipHooks = true // the pods restart some thirty times, and the other tests run the hook
	file, err := os.ReadFile(filepath.Join(root, "docs/how-to/kubernetes.md"))
	must(t, err)
	page := strings.ReplaceAll(string(file), "redis-cli ", "redis-cli --no-raw ") // as on a terminal
	for _, match := range forwardedPort.FindAllStringSubmatch(page, -1) {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		t.Cleanup(func() { _ = l.Close() })
		_, port, _ := net.SplitHostPort(l.Addr().String())
		r.forwards[port], page = l, strings.ReplaceAll(page, match[1], port)
	}

	sh, ran := newShell(t, r.dir, r.call), 0
	for _, block := range consoleBlock.FindAllStringSubmatch(page, -1) {
		for _, step := range commandAndOutput.FindAllStringSubmatch(block[1], -1) {
			t.Log(step[1])
			expectLines(t, sh.run(step[1]), step[2])
			ran++
		}
	}
	expect(t, "commands run", ran, strings.Count(page, "\n$ "))
	expect(t, "pods at the end", len(r.running()), 0)

	r.upgrade("mayfly", r.values)
	status, err := r.pod("mayfly-0").exec("mayfly", "backup", "-")
	if !strings.Contains(status, "1 key") {
		t.Errorf("installed again, the cluster has lost its data: %v", err)
	}
}

// expectLines looks for the shown lines in order. In them, ... stands for anything.
func expectLines(t *testing.T, got, shown string) {
	t.Helper()
	pattern := "(?m)"
	for line := range strings.Lines(shown) {
		words := strings.Fields(regexp.QuoteMeta(line))
		pattern += "^" + strings.ReplaceAll(strings.Join(words, " +"), `\.\.\.`, ".*") + "$(?s:.*)"
	}
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Fatalf("it printed:\n%s\nand the guide shows:\n%s", got, shown)
	}
}

func (r *reader) call(args []string) printed {
	if args[0] == "helm" {
		r.helm(args[1:])
		return printed{}
	}
	return r.kubectl(args[1:])
}

func (r *reader) file(name string) []byte {
	content, err := os.ReadFile(filepath.Join(r.dir, name))
	must(r.t, err)
	return content
}

func (r *reader) helm(args []string) {
	flags := pflag.NewFlagSet("helm", pflag.ContinueOnError)
	flags.Bool("wait", false, "")
	reuse := flags.Bool("reset-then-reuse-values", false, "")
	file, set := flags.StringP("values", "f", "", ""), flags.String("set", "", "")
	must(r.t, flags.Parse(args))
	switch strings.Join(flags.Args(), " ") {
	case "uninstall mayfly":
		r.replaceRelease(nil)
		return
	case "install mayfly deploy/helm/mayfly", "upgrade mayfly deploy/helm/mayfly":
	default:
		r.t.Fatalf("helm %v is not played", args)
	}
	if !*reuse {
		r.values = map[string]any{}
	}
	if *file != "" {
		r.values = loader.MergeMaps(r.values, parseValues(r.t, string(r.file(*file))))
	}
	must(r.t, strvals.ParseInto(*set, r.values))
	r.upgrade("mayfly", r.values)
}

func (r *reader) kubectl(args []string) printed {
	flags := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	flags.Bool("wait", true, "")
	format := flags.StringP("output", "o", "", "")
	literals, files := flags.StringArray("from-literal", nil, ""), flags.StringArray("from-file", nil, "")
	must(r.t, flags.Parse(args))
	words := flags.Args()
	is := func(command ...string) bool {
		return len(words) > len(command) && slices.Equal(words[:len(command)], command)
	}
	switch {
	case is("exec"):
		return r.capture(append([]string{"exec", r.pod(words[1]).container}, words[2:]...))
	case is("logs"):
		logs := r.capture([]string{"logs", r.pod(words[1]).container})
		return printed{Stdout: append(logs.Stdout, logs.Stderr...)}
	case is("get", "secret"):
		key := strings.TrimSuffix(strings.TrimPrefix(*format, "jsonpath={.data."), "}")
		return printed{Stdout: base64.StdEncoding.AppendEncode(nil, r.secret(words[2], key))}
	case is("create", "secret", "generic"):
		r.createSecret(words[3], r.secretData(*literals, *files))
	case is("port-forward"):
		local, _, _ := strings.Cut(words[2], ":")
		go forward(r.forwards[local], r.throughService(strings.TrimPrefix(words[1], "service/")))
	case is("delete", "pvc"):
		for _, claim := range words[2:] {
			r.deleteClaim(claim)
		}
	case is("delete", "pod"):
		r.terminate(r.pod(words[2]))
	case is("rollout", "status"):
		named[*appsv1.StatefulSet](r.t, r.objects, strings.TrimPrefix(words[2], "statefulset/"))
		r.reconcile()
	default:
		r.t.Fatalf("kubectl %v is not played", args)
	}
	return printed{}
}

func (r *reader) capture(args []string) printed {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command("docker", args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		r.t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return printed{stdout.Bytes(), stderr.Bytes()}
}

func (r *reader) secretData(literals, files []string) map[string][]byte {
	data := map[string][]byte{}
	for _, literal := range literals {
		key, value, _ := strings.Cut(literal, "=")
		data[key] = []byte(value)
	}
	for _, file := range files {
		key, name, _ := strings.Cut(file, "=")
		data[key] = r.file(cmp.Or(name, key))
	}
	return data
}

func forward(l net.Listener, dial func() (net.Conn, error)) {
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either end may hang up
		_ = to.Close()
	}
	for client, err := l.Accept(); err == nil; client, err = l.Accept() {
		server, err := dial()
		if err != nil {
			_ = client.Close()
			continue
		}
		go relay(server, client)
		go relay(client, server)
	}
}
