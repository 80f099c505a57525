package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

const (
	// auditRest times what an audit took is the least wait for the next, which
	// keeps the cost under half a percent of a core whatever the size of the state.
	auditRest = 200
	// auditLag is how long an audit waits for a member that is behind.
	auditLag = 5 * time.Second
	// digestTimeout bounds the hashing of the largest state.
	digestTimeout = 10 * time.Minute
)

// Verdict is how a node's state compared with that of the majority of voters.
type Verdict string

// The verdicts.
const (
	Agreed  Verdict = "agreed"
	Differs Verdict = "differs"
	// Unknown: there has been no comparison, or it found no majority.
	Unknown Verdict = "unknown"
)

// Audit is the outcome for one node of a comparison of digests.
type Audit struct {
	// Index is the log entry after which the states were compared.
	Index uint64 `json:"index"`
	// Time is cluster time, and zero if there has been no comparison.
	Time    time.Time `json:"time,omitzero"`
	Verdict Verdict   `json:"verdict"`
}

// Audit returns this node's latest verdict.
func (c *Cluster) Audit() Audit {
	if latest := c.audit.Load(); latest != nil {
		return *latest
	}
	return Audit{Verdict: Unknown}
}

// A fingerprint stands for a node's whole state. Builds may lay the same state
// out differently, so those of different builds are not compared.
type fingerprint struct {
	Build string `json:"build"`
	Sum   string `json:"sum"`
}

// A digest is a fingerprint in the making. sum and err are set before done is closed.
type digest struct {
	index uint64
	done  chan struct{}
	sum   string
	err   error
}

// beginDigest hashes the state as it is now, beside later writes. It needs a.busy.
func (a *applier) beginDigest() {
	// A node that replays old marks, or is slower than the audits, sits them out.
	if !a.c.Sound() || a.digest != nil && !closed(a.digest.done) {
		return
	}
	state := a.freeze()
	d := &digest{index: state.index, done: make(chan struct{})}
	a.digest = d
	go func() {
		defer close(d.done)
		defer state.Release()
		hash := xxh3.New()
		d.err = state.save(untilStopped{a.c.ctx, hash})
		d.sum = fmt.Sprintf("%x", hash.Sum128().Bytes())
	}()
}

// fingerprintAt needs a mark at the index, or a log that still ends there.
func (c *Cluster) fingerprintAt(index uint64) (fingerprint, error) {
	a := c.applier
	if !c.awaitApplied(index, time.Now().Add(auditLag)) {
		return fingerprint{}, errors.New("this node is behind")
	}
	a.busy.Lock()
	if a.applied.Load() == index && (a.digest == nil || a.digest.index != index) {
		a.beginDigest()
	}
	d := a.digest
	if d != nil && d.index == index {
		a.digest = nil // an idle node's next audit hashes afresh
	}
	a.busy.Unlock()
	if d == nil || d.index != index {
		return fingerprint{}, errors.New("this node has no digest at that index")
	}
	<-d.done
	return fingerprint{Build: fmt.Sprint(c.cfg.Meta.Version, "/", c.cfg.Meta.Level), Sum: d.sum}, d.err
}

func (c *Cluster) serveDigest(call peer.Request) ([]byte, error) {
	got, err := c.fingerprintAt(format.NewReader(call.Body).Uint())
	if err != nil {
		return nil, err
	}
	return json.Marshal(got)
}

// keepAuditing compares the members' states, soon after the term opens and
// then at intervals.
func (t *Term) keepAuditing() {
	c := t.c
	every := faults.Hasten(c.cfg.AuditEvery)
	for pause := every / 12; peer.Sleep(t.ctx, pause); {
		pause = every
		if len(c.seats()) == 1 {
			continue
		}
		if index, ok := t.auditPoint(every / 60); ok {
			pause = max(every, faults.Hasten(auditRest*t.audit(index)))
		}
	}
}

// auditPoint returns an index at which every member can take a digest. A log
// that is moving gets a mark. One that stands still needs none, so an idle
// cluster writes nothing.
func (t *Term) auditPoint(quiet time.Duration) (index uint64, ok bool) {
	index = t.c.applier.applied.Load()
	if !peer.Sleep(t.ctx, quiet) {
		return 0, false
	}
	if t.c.applier.applied.Load() == index {
		return index, true
	}
	index, err := t.append("", (&format.Entry{Kind: format.Mark}).Encode())
	return index, err == nil
}

// audit tells each member that gave a fingerprint how it compares. It returns
// how long the leader's own took.
func (t *Term) audit(index uint64) time.Duration {
	c := t.c
	seats := c.seats()
	prints, took := t.gather(index, seats)
	verdicts, split := judge(seats, prints)
	if split {
		c.log.Error("the members' states differ, and no majority of the voters agree", "index", index, "digests", prints)
	}
	var telling sync.WaitGroup
	for id, verdict := range verdicts {
		if verdict == Differs {
			c.log.Error("a member's state differs from the majority's", "member", c.member(id).Name, "index", index)
		}
		outcome := Audit{Index: index, Time: time.UnixMilli(c.Now()), Verdict: verdict}
		if id == c.origin.ID {
			// Last, since a leader that differs gives up its term.
			defer c.accept(outcome)
			continue
		}
		telling.Go(func() {
			request, _ := json.Marshal(outcome)                                // a time of this era cannot fail
			_, _ = c.net.Call(t.ctx, id, callTimeout, peer.OpVerdict, request) // the next audit makes up for a loss
		})
	}
	telling.Wait()
	return took
}

func (t *Term) gather(index uint64, seats []seat) (prints map[string]fingerprint, took time.Duration) {
	c := t.c
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	prints = map[string]fingerprint{}
	var mu sync.Mutex
	keep := func(id string, got fingerprint) {
		mu.Lock()
		defer mu.Unlock()
		prints[id] = got
	}
	var asking sync.WaitGroup
	for _, s := range seats {
		if s.ID == c.origin.ID {
			continue
		}
		asking.Go(func() {
			var got fingerprint
			reply, err := c.net.Call(ctx, s.ID, digestTimeout, peer.OpDigest, format.AppendUints(nil, index))
			if err == nil && json.Unmarshal(reply, &got) == nil {
				keep(s.ID, got)
			}
		})
	}
	began := time.Now()
	if got, err := c.fingerprintAt(index); err == nil {
		keep(c.origin.ID, got)
	}
	took = time.Since(began)
	defer time.AfterFunc(auditLag+5*took, cancel).Stop()
	asking.Wait()
	return prints, took
}

// judge finds the fingerprint that a majority of the voters share. With none,
// it reports whether there is a disagreement, and otherwise has no verdicts.
func judge(seats []seat, prints map[string]fingerprint) (verdicts map[string]Verdict, split bool) {
	votes, voters := map[fingerprint]int{}, 0
	for _, s := range seats {
		if s.voter {
			voters++
			votes[prints[s.ID]]++
		}
	}
	delete(votes, fingerprint{})
	var majority fingerprint
	for got, count := range votes {
		if count > voters/2 {
			majority = got
		}
	}
	verdicts = map[string]Verdict{}
	for id, got := range prints {
		switch {
		case got == majority:
			verdicts[id] = Agreed
		case got.Build == majority.Build:
			verdicts[id] = Differs
		case majority == fingerprint{}:
			for _, other := range prints {
				if other.Build == got.Build && other != got {
					verdicts[id], split = Unknown, true
				}
			}
		}
	}
	return verdicts, split
}

func (c *Cluster) serveVerdict(call peer.Request) ([]byte, error) {
	var outcome Audit
	if err := json.Unmarshal(call.Body, &outcome); err != nil {
		return nil, err
	}
	c.accept(outcome)
	return nil, nil
}

func (c *Cluster) accept(outcome Audit) {
	c.audit.Store(&outcome)
	if outcome.Verdict == Differs {
		c.diverged.raise()
	}
}
