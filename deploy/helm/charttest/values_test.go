package charttest

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
)

func expectRefusal(t *testing.T, values string, live objects, want string) {
	t.Helper()
	_, _, err := renderRelease("mayfly", parseValues(t, values), live)
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got the error %v, want one with %q", values, err, want)
	}
}

func TestBadValuesAreNamed(t *testing.T) {
	for _, c := range [][2]string{
		{"voters: 4", "/voters"},
		{"voters: 0", "/voters"},
		{"replicas: 3", "'replicas' not allowed"},
		{"readReplicas: -1", "/readReplicas"},
		{"shards: 0", "/shards"},
		{"{shards: 2, drainedShards: [shard2]}", "drainedShards has shard2"},
		{"maxmemoryPercent: 90", "/maxmemoryPercent"},
		{"resources: {limits: {memory: 512m}}", "/resources/limits/memory"},
		{"resources: {limits: null}", "set resources.limits.memory or settings.maxmemory"},
		{"settings: {maxmemory: 1gb}", "settings.maxmemory and resources.limits.memory"},
		{"settings: {latency-tracking: no}", "/settings/latency-tracking"},
		{"settings: {requirepass: a}", "settings.requirepass cannot be set"},
		{"settings: {peer-listen: a}", "settings.peer-listen cannot be set"},
		{"users: {rules: {default: 'off'}}", "users.rules.default"},
		{`users: {rules: {a: "on\nuser b on"}}`, "/users/rules/a"},
		{"users: {rules: {a: 'on'}, existingSecret: b}", "users.rules and users.existingSecret"},
		{"tls: {enabled: true}", "tls.enabled needs tls.existingSecret"},
		{"tls: {existingSecret: a}", "need tls.enabled"},
		{"tls: {requireClientCertificates: true}", "need tls.enabled"},
		{"backups: {every: 1d}", "/backups/every"},
		{"alerts: {enabled: true}", "alerts.enabled needs serviceMonitor.enabled"},
		{"serviceMonitor: {enabled: true, user: a}", "needs serviceMonitor.passwordSecret"},
		{"{serviceMonitor: {enabled: true}, networkPolicy: {enabled: true}}", "networkPolicy.monitoring"},
		{"{shards: 2, service: {port: 6380}}", "service.port"},
		{"fullnameOverride: " + strings.Repeat("a", 33), "at most 32"},
		{"clusterDomain: " + strings.Repeat("a", 120), "DNS names would be too long"},
		{"shards: 2\nfullnameOverride: " + strings.Repeat("a", 32), "DNS names would be too long"},
	} {
		expectRefusal(t, c[0], nil, c[1])
	}
	render(t, "fullnameOverride: "+strings.Repeat("a", 32))
	render(t, "{resources: null, settings: {maxmemory: 1gb}}")
	render(t, "{settings: null, users: {rules: null}, podSecurityContext: {runAsUser: null, fsGroup: null}}")
}

func TestUpgradesThatWouldLoseDataAreRefused(t *testing.T) {
	running := render(t, "shards: 3")
	voters := named[*appsv1.StatefulSet](t, running, "mayfly")
	voters.Status.ReadyReplicas = 3
	expectRefusal(t, "shards: 3", objects{voters}, "the Secret mayfly-cluster-secret with the key secret is gone")
	expectRefusal(t, "{shards: 3, password: {key: other}}", running, "with the key other is gone")

	expectRefusal(t, "shards: 2", running, "mayfly shards drain shard3")
	expectRefusal(t, "{shards: 1, drainedShards: [shard2]}", running, "mayfly shards drain shard3")
	render(t, "{shards: 1, drainedShards: [shard2, shard3]}", running...)

	expectRefusal(t, "{shards: 3, voters: 1}", running, "every voter but mayfly-0")
	voters.Status.ReadyReplicas = 1
	render(t, "{shards: 3, voters: 1}", running...)
}

func TestObjectsAreNamedAfterTheRelease(t *testing.T) {
	release, notes, err := renderRelease("cache", nil, nil)
	must(t, err)
	named[*appsv1.StatefulSet](t, release, "cache-mayfly")
	if !strings.Contains(notes, "cache-mayfly.shop.svc.cluster.local:6379") {
		t.Errorf("the notes lack the address:\n%s", notes)
	}
}
