//go:build integration

package charttest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// A pod is one container, run from a StatefulSet's template as a kubelet would run it.
type pod struct {
	name, container string
	ip              netip.Addr
	template        *corev1.PodTemplateSpec

	ready, terminating atomic.Bool
	stopProbing        context.CancelFunc
	watching           sync.WaitGroup
}

func (p *pod) spec() *corev1.Container { return &p.template.Spec.Containers[0] }

func (k *kube) startPod(set *appsv1.StatefulSet, name string) {
	p := &pod{name: name, container: k.network + "-" + name, ip: k.takeIP(), template: &set.Spec.Template}
	args := []string{
		"run", "--detach", "--name", p.container, "--hostname", name, "--no-healthcheck",
		"--network", k.network, "--ip", p.ip.String(),
		"--dns", "127.0.0.1", // a name that Docker does not know is asked of nobody
	}
	for _, alias := range k.dnsNames(set, name) {
		args = append(args, "--network-alias", alias)
	}
	variables := p.variables()
	for variable, value := range variables {
		args = append(args, "--env", variable+"="+value)
	}
	args = slices.Concat(args, p.confinement(), k.mounts(p), []string{image})
	for _, arg := range p.spec().Args {
		args = append(args, expand(arg, variables))
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.stopProbing = cancel
	k.pods.Store(name, p)
	_, err := docker(args...)
	must(k.t, err)
	p.watching.Go(func() { k.probe(ctx, p) })
	p.watching.Go(func() {
		status, _ := docker("wait", p.container)
		if !p.terminating.Load() {
			k.t.Errorf("%s exited by itself, with %s, and would crash-loop", name, status)
		}
	})
}

// dnsNames gives those of the Services that select a pod, and the pod's own.
func (k *kube) dnsNames(set *appsv1.StatefulSet, pod string) []string {
	const domain = "." + namespace + ".svc.cluster.local"
	names := []string{pod + "." + set.Spec.ServiceName + domain}
	for _, service := range all[*corev1.Service](k.objects) {
		if selects(service.Spec.Selector, set.Spec.Template.Labels) {
			names = append(names, service.Name, service.Name+domain)
		}
	}
	return names
}

func (p *pod) variables() map[string]string {
	fields := map[string]string{"metadata.name": p.name, "status.podIP": p.ip.String()}
	variables := map[string]string{}
	for _, v := range p.spec().Env {
		if v.ValueFrom != nil {
			variables[v.Name] = fields[v.ValueFrom.FieldRef.FieldPath]
		} else {
			variables[v.Name] = expand(v.Value, variables)
		}
	}
	return variables
}

var reference = regexp.MustCompile(`\$\$|\$\(\w+\)`)

// expand fills in $(NAME), where that variable is set, and makes $ of $$.
func expand(text string, variables map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, set := variables[strings.Trim(match, "$()")]; set {
			return value
		}
		return match
	})
}

func (p *pod) confinement() []string {
	ids, container := p.template.Spec.SecurityContext, p.spec().SecurityContext
	args := []string{
		"--user", fmt.Sprint(*ids.RunAsUser, ":", *ids.RunAsGroup), "--group-add", fmt.Sprint(*ids.FSGroup),
		"--memory", fmt.Sprint(p.spec().Resources.Limits.Memory().Value()),
		fmt.Sprint("--read-only=", *container.ReadOnlyRootFilesystem),
		fmt.Sprint("--security-opt=no-new-privileges:", !*container.AllowPrivilegeEscalation),
	}
	for _, capability := range container.Capabilities.Drop {
		args = append(args, "--cap-drop", string(capability))
	}
	return args
}

// mounts prepares a pod's volumes as folders that belong to root and to its fsGroup.
func (k *kube) mounts(p *pod) (args []string) {
	group := int(*p.template.Spec.SecurityContext.FSGroup)
	for _, mount := range p.spec().VolumeMounts {
		dir := k.claimDir(mount.Name + "-" + p.name)
		volumes := p.template.Spec.Volumes
		if i := slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }); i >= 0 {
			dir = k.project(volumes[i].Projected, group)
		} else {
			must(k.t, os.MkdirAll(filepath.Join(dir, "lost+found"), 0o700))
		}
		must(k.t, errors.Join(os.Chown(dir, 0, group), os.Chmod(dir, 0o770|fs.ModeSetgid)))
		args = append(args, fmt.Sprintf("--mount=type=bind,src=%s,dst=%s,ro=%t", dir, mount.MountPath, mount.ReadOnly))
	}
	return args
}

func (k *kube) claimDir(claim string) string { return filepath.Join(k.claims, claim) }

func (k *kube) project(volume *corev1.ProjectedVolumeSource, group int) (dir string) {
	dir = k.t.TempDir()
	for _, source := range volume.Sources {
		for _, item := range source.Secret.Items {
			file := filepath.Join(dir, item.Path)
			must(k.t, os.WriteFile(file, k.secret(source.Secret.Name, item.Key), fs.FileMode(*volume.DefaultMode)))
			must(k.t, os.Chown(file, 0, group))
		}
	}
	return dir
}

// probe asks far more often than the pod's spec says, so that the next step follows readiness as closely as a
// kubelet's timing could ever make it. A probe has failed once it has for as long as the spec allows.
func (k *kube) probe(ctx context.Context, p *pod) {
	spec, liveness := p.spec(), p.spec().StartupProbe
	lastAlive, lastReady := time.Now(), time.Now()
	allowed := func(probe *corev1.Probe) time.Duration {
		return time.Duration(probe.FailureThreshold*probe.PeriodSeconds) * time.Second
	}
	for ctx.Err() == nil {
		if p.passes(ctx, liveness) {
			lastAlive, liveness = time.Now(), spec.LivenessProbe
		} else if time.Since(lastAlive) > allowed(liveness) {
			k.t.Errorf("%s failed its liveness probe, and would be restarted", p.name)
			return
		}
		if p.passes(ctx, spec.ReadinessProbe) {
			lastReady = time.Now()
			p.ready.Store(true)
		} else if time.Since(lastReady) > allowed(spec.ReadinessProbe) {
			p.ready.Store(false)
		}
		pause := 500 * time.Millisecond
		if !p.ready.Load() {
			pause = 50 * time.Millisecond
		}
		time.Sleep(pause)
	}
}

// A kubelet checks no certificate, and shows none.
var prober = &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}

func (p *pod) passes(ctx context.Context, probe *corev1.Probe) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(probe.TimeoutSeconds)*time.Second)
	defer cancel()
	get := probe.HTTPGet
	url := fmt.Sprintf("%s://%s:%d%s", get.Scheme, p.ip, portOf(p.template, get.Port), get.Path)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := prober.RoundTrip(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode < http.StatusBadRequest
}

// terminate deletes the pods at once: each leaves the Services, runs its hook, and gets SIGTERM.
func (k *kube) terminate(pods ...*pod) {
	var stopping sync.WaitGroup
	for _, p := range pods {
		p.terminating.Store(true)
		stopping.Go(func() {
			p.stopProbing()
			pause := p.spec().Lifecycle.PreStop.Sleep.Seconds
			if !k.skipHooks {
				time.Sleep(time.Duration(pause) * time.Second)
			}
			grace := *p.template.Spec.TerminationGracePeriodSeconds - pause
			_, err := docker("stop", "-t", fmt.Sprint(grace), p.container)
			if status, _ := docker("wait", p.container); err != nil || status != "0" {
				k.t.Errorf("%s did not stop cleanly: status %s, %v", p.name, status, err)
			}
			k.kill(p)
		})
	}
	stopping.Wait()
}

// kill ends pods as the loss of their hosts would.
func (k *kube) kill(pods ...*pod) {
	args := []string{"rm", "--force", "--volumes"}
	for _, p := range pods {
		p.terminating.Store(true)
		p.stopProbing()
		logs, _ := docker("logs", "--tail", "60", p.container)
		k.logs.Store(p.name+" at "+p.ip.String(), logs)
		args = append(args, p.container)
	}
	if _, err := docker(args...); err != nil {
		k.t.Error(err)
	}
	for _, p := range pods {
		p.watching.Wait()
		k.pods.Delete(p.name)
	}
}

// exec runs a command in a pod.
func (p *pod) exec(command ...string) (string, error) {
	return docker(append([]string{"exec", p.container}, command...)...)
}
