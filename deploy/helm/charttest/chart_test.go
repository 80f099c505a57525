package charttest

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// everything turns on each part of the chart.
const everything = `
voters: 5
readReplicas: 2
shards: 2
image: {repository: example.com/mayfly, tag: "1.0", pullSecrets: [pull]}
persistence: {storageClass: fast}
users: {rules: {app: "on >sesame ~app:* +@all"}}
clusterSecret: {acceptedSecret: given}
tls: {enabled: true, existingSecret: given, requireClientCertificates: true}
service: {type: LoadBalancer, port: 7000, annotations: {a: "1"}}
backups: {enabled: true, storageClass: slow}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
alerts: {enabled: true, labels: {release: prometheus}}
dashboard: {enabled: true}
networkPolicy: {enabled: true, monitoring: [{namespaceSelector: {matchLabels: {team: ops}}}]}
oneVoterPerHost: true
nodeSelector: {disk: ssd}
tolerations: [{key: cache, operator: Exists}]
priorityClassName: high
podLabels: {team: shop}
podAnnotations: {note: "a: b"}
`

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func environment(set *appsv1.StatefulSet) map[string]string {
	variables := map[string]string{}
	for _, v := range set.Spec.Template.Spec.Containers[0].Env {
		variables[v.Name] = v.Value
	}
	return variables
}

// portOf gives a port's number in a pod, or 0.
func portOf(template *corev1.PodTemplateSpec, port intstr.IntOrString) int32 {
	for _, p := range template.Spec.Containers[0].Ports {
		if p.Name == port.StrVal || p.ContainerPort == port.IntVal {
			return p.ContainerPort
		}
	}
	return 0
}

// selected names the StatefulSets whose pods a selector takes.
func selected(release objects, selector map[string]string) (names []string) {
	for _, set := range all[*appsv1.StatefulSet](release) {
		if selects(selector, set.Spec.Template.Labels) {
			names = append(names, set.Name)
		}
	}
	slices.Sort(names)
	return names
}

func TestDefaultsAreThreeSecureNodesOnVolumes(t *testing.T) {
	release := render(t, "")
	var names []string
	for _, o := range release {
		names = append(names, kindOf(o)+"/"+o.GetName())
	}
	slices.Sort(names)
	expect(t, "objects", strings.Join(names, " "), "PodDisruptionBudget/mayfly Secret/mayfly-cluster-secret "+
		"Secret/mayfly-password Secret/mayfly-users Service/mayfly Service/mayfly-peers StatefulSet/mayfly")

	set := named[*appsv1.StatefulSet](t, release, "mayfly")
	pod := set.Spec.Template.Spec
	container := pod.Containers[0].SecurityContext
	spread := pod.TopologySpreadConstraints[0]
	expect(t, "replicas", *set.Spec.Replicas, 3)
	expect(t, "claims", len(set.Spec.VolumeClaimTemplates), 1)
	expect(t, "spread", spread.TopologyKey+" "+string(spread.WhenUnsatisfiable), corev1.LabelHostname+" DoNotSchedule")
	expect(t, "not root", *pod.SecurityContext.RunAsNonRoot, true)
	expect(t, "seccomp", pod.SecurityContext.SeccompProfile.Type, corev1.SeccompProfileTypeRuntimeDefault)
	expect(t, "token", *pod.AutomountServiceAccountToken, false)
	expect(t, "service links", *pod.EnableServiceLinks, false)
	expect(t, "read-only root", *container.ReadOnlyRootFilesystem, true)
	expect(t, "escalation", *container.AllowPrivilegeEscalation, false)
	expect(t, "dropped", container.Capabilities.Drop[0], "ALL")
	for name := range environment(set) {
		if regexp.MustCompile(`SHARD|CLUSTER_(LISTEN|ADVERTISE)`).MatchString(name) {
			t.Errorf("a single shard has %s", name)
		}
	}
}

func TestObjectsFitTogether(t *testing.T) {
	for _, values := range []string{"", everything, "voters: 1"} {
		release := render(t, values)
		for _, o := range release {
			problems := validation.ValidateObjectMetaAccessor(o, true, validation.NameIsDNS1035Label, field.NewPath(""))
			if len(problems) > 0 {
				t.Errorf("%s: %v", o.GetName(), problems)
			}
		}
		for _, set := range all[*appsv1.StatefulSet](release) {
			checkStatefulSet(t, release, set)
		}
		for _, service := range all[*corev1.Service](release) {
			behind := selected(release, service.Spec.Selector)
			if len(behind) == 0 {
				t.Errorf("Service %s selects no pod", service.Name)
			}
			for _, name := range behind {
				for _, port := range service.Spec.Ports {
					if portOf(&named[*appsv1.StatefulSet](t, release, name).Spec.Template, port.TargetPort) == 0 {
						t.Errorf("%s lacks the port %s of Service %s", name, port.Name, service.Name)
					}
				}
			}
		}
		for _, budget := range all[*policyv1.PodDisruptionBudget](release) {
			guarded := selected(release, budget.Spec.Selector.MatchLabels)
			expect(t, "under a budget", strings.Join(guarded, " "), budget.Name)
		}
	}
}

func checkStatefulSet(t *testing.T, release objects, set *appsv1.StatefulSet) {
	expect(t, "selected", strings.Join(selected(release, set.Spec.Selector.MatchLabels), " "), set.Name)
	headless := named[*corev1.Service](t, release, set.Spec.ServiceName).Spec
	if headless.ClusterIP != "None" || !headless.PublishNotReadyAddresses ||
		!selects(headless.Selector, set.Spec.Template.Labels) {
		t.Errorf("the pods of %s cannot find each other through %+v", set.Name, headless)
	}
	var volumes []string
	for _, claim := range set.Spec.VolumeClaimTemplates {
		volumes = append(volumes, claim.Name)
	}
	for _, volume := range set.Spec.Template.Spec.Volumes {
		volumes = append(volumes, volume.Name)
		for _, source := range volume.Projected.Sources {
			for _, item := range source.Secret.Items {
				name := source.Secret.Name
				if name != "given" && named[*corev1.Secret](t, release, name).Data[item.Key] == nil {
					t.Errorf("Secret %s lacks the key %s", name, item.Key)
				}
			}
		}
	}
	for _, mount := range set.Spec.Template.Spec.Containers[0].VolumeMounts {
		if !slices.Contains(volumes, mount.Name) {
			t.Errorf("%s has no volume %s", set.Name, mount.Name)
		}
	}
}

func TestEachShardHasItsOwnNodes(t *testing.T) {
	release := render(t, everything)
	clients := named[*corev1.Service](t, release, "mayfly").Spec.Selector
	expect(t, "serving clients", strings.Join(selected(release, clients), " "),
		"mayfly mayfly-replica mayfly-shard2 mayfly-shard2-replica")
	const ofMain = "mayfly-peers.shop.svc.cluster.local:7379"
	const ofSecond = "mayfly-shard2-peers.shop.svc.cluster.local:7379"
	for name, want := range map[string][4]string{
		"mayfly":                {"", ofMain, "3", ""},
		"mayfly-replica":        {"", ofMain, "", "true"},
		"mayfly-shard2":         {"shard2", ofSecond + "," + ofMain, "3", ""},
		"mayfly-shard2-replica": {"shard2", ofSecond + "," + ofMain, "", "true"},
		"mayfly-shard2-backup":  {"shard2", ofSecond + "," + ofMain, "", "true"},
	} {
		e := environment(named[*appsv1.StatefulSet](t, release, name))
		got := [4]string{e["MAYFLY_SHARD"], e["MAYFLY_JOIN"], e["MAYFLY_BOOTSTRAP_EXPECT"], e["MAYFLY_READ_REPLICA"]}
		expect(t, name, got, want)
	}
}

func TestGeneratedSecretsAreRandomAndKept(t *testing.T) {
	first := render(t, "")
	another, upgraded := render(t, ""), render(t, "voters: 5", first...)
	for name, key := range map[string]string{"mayfly-password": "password", "mayfly-cluster-secret": "secret"} {
		value := func(release objects) string { return string(named[*corev1.Secret](t, release, name).Data[key]) }
		if len(value(first)) < 32 || value(another) == value(first) || value(upgraded) != value(first) {
			t.Errorf("%s is %q, in another release %q, and after an upgrade %q",
				name, value(first), value(another), value(upgraded))
		}
		expect(t, name, named[*corev1.Secret](t, first, name).Annotations["helm.sh/resource-policy"], "keep")
	}
}

func TestWithExistingSecretsEveryRenderIsTheSame(t *testing.T) {
	const values = "{password: {existingSecret: a}, clusterSecret: {existingSecret: b}}"
	if !reflect.DeepEqual(render(t, values), render(t, values)) {
		t.Error("two renders differ")
	}
}

func TestWhichChangesRestartThePods(t *testing.T) {
	before := named[*appsv1.StatefulSet](t, render(t, ""), "mayfly").Spec
	for values, want := range map[string]bool{
		"voters: 5": false, "readReplicas: 1": false, "backups: {enabled: true}": false,
		"serviceMonitor: {enabled: true}": false, "networkPolicy: {enabled: true}": false,
		"settings: {hz: 20}": true, "users: {rules: {a: 'on'}}": true, "image: {tag: next}": true, everything: true,
	} {
		after := named[*appsv1.StatefulSet](t, render(t, values), "mayfly").Spec
		expect(t, values, !reflect.DeepEqual(before.Template, after.Template), want)
		fixed := reflect.DeepEqual(before.Selector, after.Selector) && before.ServiceName == after.ServiceName
		sameClaims := reflect.DeepEqual(before.VolumeClaimTemplates, after.VolumeClaimTemplates)
		if !fixed || !sameClaims && values != everything {
			t.Errorf("%s changes a field that Kubernetes will not let change", values)
		}
	}
}

func TestSettingsBecomeFlagsAsTheyAreWritten(t *testing.T) {
	release := render(t, `settings: {command-work-limit: 3000000000, bf-error-rate: 0.001, maxmemory-clients: null,
  notify-keyspace-events: 'K$(POD_NAME)', client-output-buffer-limit: 'normal 1mb 0 0'}`)
	args := named[*appsv1.StatefulSet](t, release, "mayfly").Spec.Template.Spec.Containers[0].Args
	expect(t, "arguments", strings.Join(args, "|"), "serve|--bf-error-rate=0.001|--client-output-buffer-limit="+
		"normal 1mb 0 0|--command-work-limit=3000000000|--notify-keyspace-events=K$$(POD_NAME)")
}

func TestMonitoringHasTheProjectsRulesAndDashboard(t *testing.T) {
	release := render(t, everything)
	dashboard, err := os.ReadFile("../../grafana/dashboards/mayfly.json")
	must(t, err)
	if named[*corev1.ConfigMap](t, release, "mayfly-dashboard").Data["mayfly.json"] != string(dashboard) {
		t.Error("the dashboard is not the project's")
	}
	if strings.Contains(string(dashboard), `job=\"mayfly\"`) {
		t.Error("the dashboard asks for a job that the chart does not make")
	}
	alerts, err := os.ReadFile("../../prometheus/alerts.yml")
	must(t, err)
	rules := named[*monitoringv1.PrometheusRule](t, release, "mayfly").Spec.Groups[0].Rules
	expect(t, "alerts", len(rules), strings.Count(string(alerts), "- alert:"))

	monitor := named[*monitoringv1.ServiceMonitor](t, release, "mayfly").Spec
	relabel := monitor.Endpoints[0].RelabelConfigs[0]
	matcher := regexp.MustCompile(`job=~"(.*)"`).FindStringSubmatch(rules[0].Expr.StrVal)
	watched := regexp.MustCompile("^" + matcher[1] + "$")
	jobs := map[string]bool{}
	for _, service := range all[*corev1.Service](release) {
		if selects(monitor.Selector.MatchLabels, service.Labels) {
			job := regexp.MustCompile(relabel.Regex).ReplaceAllString(namespace+*relabel.Separator+service.Name, "$1")
			jobs[job] = watched.MatchString(job)
		}
	}
	if !maps.Equal(jobs, map[string]bool{"shop/mayfly": true, "shop/mayfly-shard2": true}) {
		t.Errorf("the jobs, and whether the alerts watch them: %v", jobs)
	}
}

func TestNetworkPolicyOpensEachPortToItsOwnCallers(t *testing.T) {
	const nodes = `[{"podSelector":{"matchLabels":{"app.kubernetes.io/instance":"mayfly",` +
		`"app.kubernetes.io/name":"mayfly"}}}] 6379 7379 7379/UDP`
	for values, want := range map[string]string{
		"networkPolicy: {enabled: true, clients: []}": nodes,
		everything: nodes + `; [{"podSelector":{}}] 6379 6380; ` +
			`[{"namespaceSelector":{"matchLabels":{"team":"ops"}}}] 8379`,
	} {
		var rules []string
		for _, rule := range named[*networkingv1.NetworkPolicy](t, render(t, values), "mayfly").Spec.Ingress {
			from, err := json.Marshal(rule.From)
			must(t, err)
			text := string(from)
			for _, port := range rule.Ports {
				text += " " + port.Port.String()
				if port.Protocol != nil {
					text += "/" + string(*port.Protocol)
				}
			}
			rules = append(rules, text)
		}
		expect(t, "rules", strings.Join(rules, "; "), want)
	}
}

func TestDecodingCatchesAFieldInTheWrongCase(t *testing.T) {
	if _, err := decode("{apiVersion: v1, kind: Service, spec: {clusterIp: None}}"); err == nil {
		t.Error("it was let through")
	}
}
