//go:build integration

package charttest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// kube stands in for one namespace of Kubernetes: its objects, the StatefulSet controller, and the kubelets. It is
// less patient than they are: it ignores minReadySeconds, and no pod gets the IP that it had before.
//
// Its methods are for the test's goroutine, but for those of a Service.
type kube struct {
	t       *testing.T
	network string
	claims  string // the folder of the volumes
	// objects are the release's, and those that were made by hand or kept.
	objects, release objects
	pods             sync.Map // of *pod, by name
	logs             sync.Map // of pods that have gone
	// lastIP is the highest given out, and reusedIPs are given first.
	lastIP    netip.Addr
	reusedIPs []netip.Addr
	skipHooks bool
}

func newKube(t *testing.T) *kube {
	t.Parallel()
	needImage(t)
	k := &kube{t: t, network: uniqueName(), claims: t.TempDir()}
	k.lastIP = newNetwork(t, k.network)
	t.Cleanup(func() {
		if pods := k.running(); len(pods) > 0 {
			k.kill(pods...)
		}
		for name, text := range k.logs.Range {
			if t.Failed() {
				t.Logf("log of %s:\n%s", name, text)
			}
		}
	})
	return k
}

func (k *kube) takeIP() (ip netip.Addr) {
	if len(k.reusedIPs) > 0 {
		ip, k.reusedIPs = k.reusedIPs[0], k.reusedIPs[1:]
		return ip
	}
	k.lastIP = k.lastIP.Next()
	return k.lastIP
}

func (k *kube) running() (pods []*pod) {
	for _, p := range k.pods.Range {
		pods = append(pods, p.(*pod))
	}
	slices.SortFunc(pods, func(a, b *pod) int { return strings.Compare(a.name, b.name) })
	return pods
}

func (k *kube) pod(name string) *pod {
	k.t.Helper()
	p, ok := k.pods.Load(name)
	if !ok {
		k.t.Fatalf("there is no pod %s", name)
	}
	return p.(*pod)
}

func (k *kube) createSecret(name string, data map[string][]byte) {
	meta := metav1.ObjectMeta{Name: name, Namespace: namespace}
	k.objects = append(k.objects, &corev1.Secret{ObjectMeta: meta, Data: data})
}

func (k *kube) secret(name, key string) []byte {
	k.t.Helper()
	value, ok := named[*corev1.Secret](k.t, k.objects, name).Data[key]
	if !ok {
		k.t.Fatalf("Secret %s has no key %s", name, key)
	}
	return value
}

// deleteClaim gives the next pod a new volume. One that is running keeps the old, as under Kubernetes.
func (k *kube) deleteClaim(name string) {
	must(k.t, os.Rename(k.claimDir(name), filepath.Join(k.t.TempDir(), name)))
}

// helm installs or upgrades the release mayfly, and waits for it.
func (k *kube) helm(values string) { k.upgrade("mayfly", parseValues(k.t, values)) }

func (k *kube) upgrade(name string, values common.Values) {
	for _, set := range all[*appsv1.StatefulSet](k.objects) {
		set.Status.ReadyReplicas = int32(len(k.readyPods(set.Spec.Selector.MatchLabels)))
	}
	release, _, err := renderRelease(name, values, k.objects)
	must(k.t, err)
	k.replaceRelease(release)
}

func (k *kube) replaceRelease(release objects) {
	k.objects = slices.DeleteFunc(k.objects, func(old object) bool {
		replaced := slices.ContainsFunc(release, func(o object) bool {
			return kindOf(o) == kindOf(old) && o.GetName() == old.GetName()
		})
		return replaced || slices.Contains(k.release, old) && old.GetAnnotations()["helm.sh/resource-policy"] != "keep"
	})
	k.objects, k.release = append(k.objects, release...), release
	k.reconcile()
}

// reconcile does what the controller does for StatefulSets with the policy Parallel. It starts all the pods that are
// missing and deletes all that are too many, at once. Without waiting for either, it begins to replace those of an
// older template: one of each set at a time, from the highest ordinal, and each once the last is ready.
func (k *kube) reconcile() {
	for {
		going := slices.DeleteFunc(k.running(), func(p *pod) bool { return k.wanted()[p.name] != nil })
		going = append(going, k.nextOutdated()...)
		started := k.startMissing()
		k.terminate(going...)
		k.awaitReady(append(started, k.startMissing()...)...)
		if len(going) == 0 {
			return
		}
	}
}

// wanted gives the StatefulSet of each pod that should run.
func (k *kube) wanted() map[string]*appsv1.StatefulSet {
	pods := map[string]*appsv1.StatefulSet{}
	for _, set := range all[*appsv1.StatefulSet](k.objects) {
		if set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement {
			k.t.Fatalf("%s starts its pods in turn, so the first would wait for the others for ever", set.Name)
		}
		for ordinal := range *set.Spec.Replicas {
			pods[fmt.Sprint(set.Name, "-", ordinal)] = set
		}
	}
	return pods
}

func (k *kube) nextOutdated() (pods []*pod) {
	wanted, seen := k.wanted(), map[*appsv1.StatefulSet]bool{}
	for _, p := range slices.Backward(k.running()) {
		if set := wanted[p.name]; set != nil && !seen[set] && !reflect.DeepEqual(p.template, &set.Spec.Template) {
			seen[set] = true
			pods = append(pods, p)
		}
	}
	return pods
}

func (k *kube) startMissing() (started []*pod) {
	wanted := k.wanted()
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if _, running := k.pods.Load(name); !running {
			k.startPod(wanted[name], name)
			started = append(started, k.pod(name))
		}
	}
	return started
}

// awaitReady also checks what readiness promises: that the pod is what it is meant to be, and not still joining.
func (k *kube) awaitReady(pods ...*pod) {
	for _, p := range pods {
		eventually(k.t, func() error {
			if !p.ready.Load() {
				return fmt.Errorf("%s is not ready", p.name)
			}
			return nil
		})
		if roles := k.members(p).roles; roles[p.name] == "joining" {
			k.t.Fatalf("%s is ready before it has a vote: %v", p.name, roles)
		}
	}
}

// readyPods gives the endpoints of a Service with the selector.
func (k *kube) readyPods(selector map[string]string) []*pod {
	return slices.DeleteFunc(k.running(), func(p *pod) bool {
		return !p.ready.Load() || p.terminating.Load() || !selects(selector, p.template.Labels)
	})
}

// membership is what "mayfly status" says in a pod.
type membership struct {
	leader          string
	members, voters int
	roles, ids      map[string]string // of the members that answer, by name
}

func (k *kube) members(p *pod) membership {
	k.t.Helper()
	text, err := p.exec("mayfly", "status", "--json")
	must(k.t, err)
	var status struct {
		Leader  string
		Members []struct{ Name, ID, Role, State string }
	}
	must(k.t, json.Unmarshal([]byte(text), &status))
	m := membership{leader: status.Leader, members: len(status.Members)}
	m.roles, m.ids = map[string]string{}, map[string]string{}
	for _, member := range status.Members {
		if member.Role == "voter" || member.Role == "leader" {
			m.voters++
		}
		if member.State != "unreachable" {
			m.roles[member.Name], m.ids[member.Name] = member.Role, member.ID
		}
	}
	return m
}

// awaitMembers waits until the main shard has so many voters and other members, and all of them answer.
func (k *kube) awaitMembers(voters, others int) (m membership) {
	k.t.Helper()
	eventually(k.t, func() error {
		m = k.members(k.pod("mayfly-0"))
		if m.voters != voters || m.members != voters+others || len(m.roles) != m.members || m.leader == "" {
			time.Sleep(time.Second) // each look starts a process in a container
			return fmt.Errorf("want %d voters and %d others, and have %+v", voters, others, m)
		}
		return nil
	})
	return m
}
