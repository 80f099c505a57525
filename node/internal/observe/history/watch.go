package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node/internal/observe/alerts"
)

// settling is how long a node that has just started may take to find the others, before it reports on them.
const settling = 10 * time.Second

// watch turns what changes on a node into events and alerts. It belongs to the goroutine of Recorder.Run.
type watch struct {
	*Recorder
	alerts  *alerts.Watcher
	started time.Time
	settled bool
	// These are as of the last look. settings is nil until the node has caught up.
	status      cluster.Status
	settings    *setting.Values
	feedDropped int64
	move        moveWatch
	// These are when each last happened.
	differedMs, droppedMs, snapshotMs int64
}

func (r *Recorder) newWatch() *watch {
	w := &watch{Recorder: r, alerts: alerts.NewWatcher(), started: time.Now()}
	for _, e := range r.events.All() {
		switch e.Kind {
		case kindAlert:
			w.alerts.Recall(e.Alert, e.Subject, e.Text, e.AtMs)
		case kindResolved:
			w.alerts.Forget(e.Alert, e.Subject)
		}
	}
	r.firing.Store(new(w.alerts.Firing()))
	r.Note(kindStart, r.node.Replica.Cluster.Status().Name+" started, with version "+r.node.Version)
	return w
}

func (w *watch) look(nowMs int64) {
	local := w.node.Replica
	caughtUp, status, settings := local.CaughtUp(), local.Cluster.Status(), local.Settings()
	if !w.settled { // to find the others is no news
		w.status.Members = withLivenessOf(w.status.Members, status.Members)
	}
	// What a node finds while it replays the log happened long ago.
	if w.settings != nil {
		w.add(nowMs, memberChanges(w.status.Members, status.Members)...)
		w.add(nowMs, elections(w.status, status)...)
		w.add(nowMs, settingChanges(w.settings, settings)...)
		w.noteSnapshot(nowMs, status)
		if local.Summary().FeedDropped > w.feedDropped {
			w.droppedMs = nowMs
		}
	} else if caughtUp {
		w.noteLeader(nowMs, status)
	}
	w.status, w.feedDropped = status, local.Summary().FeedDropped
	if caughtUp {
		w.settings = settings
	}
	if local.Audit().Verdict == cluster.Differs {
		w.differedMs = nowMs
	}
	allUp := !slices.ContainsFunc(status.Members, func(m cluster.Member) bool { return !m.Alive })
	w.settled = w.settled || (caughtUp && allUp) || time.Since(w.started) > settling
	if w.settled {
		w.judge(nowMs)
	}
}

// noteLeader marks the leader that a node finds at its start, unless it knew of that election before.
func (w *watch) noteLeader(nowMs int64, status cluster.Status) {
	for _, e := range elections(cluster.Status{}, status) {
		if !slices.ContainsFunc(w.events.All(), func(old Event) bool { return old.Text == e.Text }) {
			w.add(nowMs, e)
		}
	}
}

func withLivenessOf(members, now []cluster.Member) []cluster.Member {
	members = slices.Clone(members)
	for i, m := range members {
		members[i].Alive = slices.ContainsFunc(now, func(n cluster.Member) bool { return n.ID == m.ID && n.Alive })
	}
	return members
}

func (w *watch) judge(nowMs int64) {
	fired, resolved := w.alerts.Update(w.facts(nowMs))
	for _, a := range fired {
		w.add(a.SinceMs, Event{Kind: kindAlert, Text: a.Cause, Alert: a.Name, Subject: a.Subject})
	}
	for _, a := range resolved {
		w.add(nowMs, Event{Kind: kindResolved, Text: "Over: " + a.Cause, Alert: a.Name, Subject: a.Subject})
	}
	w.firing.Store(new(w.alerts.Firing()))
}

// noteSnapshot marks at most one a minute.
func (w *watch) noteSnapshot(nowMs int64, status cluster.Status) {
	if status.SnapshotIndex > w.status.SnapshotIndex && nowMs-w.snapshotMs >= minuteMs {
		text := fmt.Sprintf("%s has a snapshot at entry %d", status.Name, status.SnapshotIndex)
		w.snapshots.Add(Event{AtMs: nowMs, Kind: kindSnapshot, Text: text})
		w.snapshotMs = nowMs
		w.noted.Store(true)
	}
}

func (w *watch) facts(nowMs int64) *alerts.Facts {
	local := w.node.Replica
	data, settings := local.Summary(), local.Settings()
	f := &alerts.Facts{NowMs: nowMs, Status: w.status, Memory: data.UsedBytes, MaxMemory: settings.MaxMemory,
		Differed: nowMs-w.differedMs < 15*minuteMs, FeedDropped: nowMs-w.droppedMs < 5*minuteMs,
		OnceBytes: data.TokenBytes, OnceMaxBytes: settings.OnceMaxBytes,
		FeedLag: time.Duration(data.FeedLag.AgeMs) * time.Millisecond, MirrorLag: local.Mirrors.Lag()}
	w.addShards(f)
	for _, p := range since(w.steps.All(), nowMs-2*minuteMs) {
		f.Evicted = f.Evicted || p.Evicted > 0
		f.ExpiryLag = time.Duration(p.LagP99) * time.Millisecond
		// An older point may be from before a recovery, which starts a new log.
		if p.AtMs <= nowMs-minuteMs && time.Since(w.started) > 2*time.Minute {
			f.CommittedMinuteAgo = p.CommitIndex
		}
	}
	if disk := w.node.Disk(); disk != nil {
		f.DiskUsed, f.DiskFree, f.DiskSize = disk.FolderBytes, disk.FreeBytes, disk.TotalBytes
	}
	if w.node.Backups != nil {
		backups := w.node.Backups.Status()
		f.BackupAge, f.BackupEvery = backups.Age, backups.Every
	}
	if data.Import != nil {
		f.ImportIdle = time.Duration(data.Import.IdleSeconds) * time.Second
	}
	own, authority := w.node.CertificateExpiry()
	f.CertificateExpiry = min(cmp.Or(own, authority), cmp.Or(authority, own))
	return f
}
