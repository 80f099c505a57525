package alerts

import (
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cluster"
)

func healthy(nowMs int64) *Facts {
	f := &Facts{NowMs: nowMs, Status: cluster.Status{Name: "a", LeaderID: "a", AppliedIndex: 5}, Memory: 99,
		MaxMemory: 100, Evicted: true, OnceMaxBytes: 100, DiskSize: 100, DiskFree: 50, DiskUsed: 10,
		CertificateExpiry: 30 * 24 * 3600}
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		f.Status.Members = append(f.Status.Members, cluster.Member{ID: name, Name: name, Voter: true, Alive: true})
	}
	return f
}

var troubles = map[string]func(*Facts){
	"MayflyNodeDown":            func(f *Facts) { f.Status.Members[1].Alive = false },
	"MayflyNoLeader":            func(f *Facts) { f.Status.LeaderID = "" },
	"MayflyNoSpareVoter":        func(f *Facts) { f.Status.Members[1].Alive, f.Status.Members[2].Alive = false, false },
	"MayflyReplicationLag":      func(f *Facts) { f.CommittedMinuteAgo = 6 },
	"MayflyExpiryLag":           func(f *Facts) { f.ExpiryLag = 2 * time.Second },
	"MayflyMemory":              func(f *Facts) { f.Evicted = false },
	"MayflyClockSkew":           func(f *Facts) { f.Status.Skew = -2 * time.Second },
	"MayflyDigestMismatch":      func(f *Facts) { f.Differed = true },
	"MayflySnapshotFailing":     func(f *Facts) { f.Status.SnapshotFailing = true },
	"MayflyFeedDropping":        func(f *Facts) { f.FeedDropped = true },
	"MayflyOnceTokens":          func(f *Facts) { f.OnceBytes = 71 },
	"MayflyFeedLag":             func(f *Facts) { f.FeedLag = time.Hour },
	"MayflyDiskLow":             func(f *Facts) { f.DiskUsed = 51 },
	"MayflyBackupStale":         func(f *Facts) { f.BackupAge, f.BackupEvery = 3*time.Hour, time.Hour },
	"MayflyImportStalled":       func(f *Facts) { f.ImportIdle = time.Hour },
	"MayflyCertificateExpiring": func(f *Facts) { f.CertificateExpiry = 13 * 24 * 3600 },
	"MayflyShardDown":           func(f *Facts) { f.ShardsDown = []string{"b"} },
	"MayflyMoveStuck":           func(f *Facts) { f.MoveIdle = time.Hour },
	"MayflyMirrorLag":           func(f *Facts) { f.MirrorLag = 2 * time.Minute },
}

func TestEachAlertOfPrometheusFiresAndEndsHereToo(t *testing.T) {
	shipped, err := os.ReadFile("../../../../deploy/prometheus/alerts.yml")
	if err != nil {
		t.Fatal(err)
	}
	names := regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(string(shipped), -1)
	if len(names) != len(rules) {
		t.Errorf("Prometheus has %d alerts, and the dashboard %d", len(names), len(rules))
	}
	for _, match := range names {
		name, w := match[1], NewWatcher()
		if troubles[name] == nil {
			t.Fatalf("%s has no case here", name)
		}
		for _, nowMs := range []int64{1000, 60_000} {
			f := healthy(nowMs)
			troubles[name](f)
			w.Update(f)
		}
		firing := w.Firing()
		wanted := func(a Alert) bool { return a.Name == name && a.SinceMs == 1000 && a.Step != "" }
		if !slices.ContainsFunc(firing, wanted) {
			t.Errorf("want %s, got %+v", name, firing)
		}
		if fired, resolved := w.Update(healthy(70_000)); fired != nil || len(resolved) != len(firing) {
			t.Errorf("after %s, health fires %+v and resolves %+v", name, fired, resolved)
		}
	}
}

func TestAnElectionIsNoAlert(t *testing.T) {
	w := NewWatcher()
	for second := range int64(60) {
		f := healthy(1000 * (second + 1))
		if second%10 < 5 {
			f.Status.LeaderID = ""
		}
		if fired, _ := w.Update(f); fired != nil {
			t.Fatalf("at %d s: %+v", second, fired)
		}
	}
}

func TestAReplacedNodeIsNotDown(t *testing.T) {
	f := healthy(1000)
	f.Status.Members = append(f.Status.Members, cluster.Member{ID: "old", Name: "b"})
	if fired, _ := NewWatcher().Update(f); fired != nil {
		t.Errorf("%+v", fired)
	}
}
