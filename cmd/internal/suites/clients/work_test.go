//go:build integration

package clients

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// A work is a client that takes numbered steps without a break, so that a fault
// always meets it busy. A step checks its own results and pushes its number on
// the list "done". The client reports each in a line, "ok N" or "failed N: why",
// and goes on. While the file "pause" exists it rests between two steps, having
// said "paused". The value returns the report so far.
type work func() string

// stepsPerPhase is how much work must succeed before and after each fault.
const stepsPerPhase = 10

// lines returns the rest of each complete line that has the prefix.
func (w work) lines(prefix string) []string {
	var found []string
	for line := range strings.Lines(w()) {
		if rest, ok := strings.CutPrefix(line, prefix); ok && strings.HasSuffix(rest, "\n") {
			found = append(found, strings.TrimSpace(rest))
		}
	}
	return found
}

// await waits until the work has reported count lines with the prefix. Each line
// renews its patience, so a slow machine is not taken for a stuck client.
func (s *site) await(w work, prefix string, count int) {
	s.Helper()
	for next := 1; next <= count; next = max(next, min(len(w.lines(prefix)), count)) + 1 {
		must(s.T, harness.Poll(func() error {
			if have := len(w.lines(prefix)); have < next {
				failures := w.lines("failed ")
				return fmt.Errorf("%d lines begin with %q, want %d; last failures: %q",
					have, prefix, count, failures[max(0, len(failures)-3):])
			}
			return nil
		}))
	}
}

func (s *site) advance(w work, steps int) {
	s.Helper()
	s.await(w, "ok ", len(w.lines("ok "))+steps)
}

func (s *site) pause(w work) {
	s.Helper()
	before := len(w.lines("paused"))
	must(s.T, os.WriteFile(s.path("pause"), nil, 0o600))
	s.await(w, "paused", before+1)
}

func (s *site) resume() { must(s.T, os.Remove(s.path("pause"))) }

func (s *site) wantNoFailure(w work) {
	s.Helper()
	if failures := w.lines("failed "); len(failures) > 0 {
		s.Fatalf("%d steps failed, first %s", len(failures), failures[0])
	}
}

// results pauses the work, and returns the steps that it says succeeded and
// those that another node has on record.
func (s *site) results(w work) (reported, stored []string) {
	s.Helper()
	s.pause(w)
	stored, err := s.witness.Client().LRange(s.Context(), "done", 0, -1).Result()
	must(s.T, err)
	return w.lines("ok "), stored
}

// throughFollower checks a client that has one address. It must not notice the
// leader's death. When its own node dies it must report the given error, and go
// on when the node is back.
func (s *site) throughFollower(w work, ownNodeError string) {
	s.Helper()
	wantEachStepOnce := func() {
		s.Helper()
		s.advance(w, stepsPerPhase)
		reported, stored := s.results(w)
		s.wantNoFailure(w)
		if !slices.Equal(reported, stored) {
			s.Fatalf("the client did the steps %v, and the cluster holds %v", reported, stored)
		}
	}
	wantEachStepOnce()

	s.resume()
	s.advance(w, 2)
	s.killLeader()
	wantEachStepOnce()

	s.revive(s.leader)
	if s.idleWorkers > 0 {
		must(s.T, s.own.WaitInfo("blocked_clients", strconv.Itoa(s.idleWorkers)))
	}
	s.own.Kill()
	s.resume()
	s.await(w, "failed ", 1)
	failure := w.lines("failed ")[0]
	s.Logf("without its node: step %s", failure)
	if !strings.Contains(failure, ownNodeError) {
		s.Errorf("want that to be %s", ownNodeError)
	}
	if s.fragileWorker != nil {
		must(s.T, s.fragileWorker.Restart())
	}
	s.revive(s.own)
	s.advance(w, stepsPerPhase)
}

// throughSentinel checks a client that follows the master, at first the leader. A step may fail or
// be repeated when that dies, but none that succeeded may be lost.
func (s *site) throughSentinel(w work) {
	s.Helper()
	s.advance(w, stepsPerPhase)
	s.wantNoFailure(w)
	s.killLeader()
	s.advance(w, stepsPerPhase)
	reported, stored := s.results(w)
	for _, step := range reported {
		if !slices.Contains(stored, step) {
			s.Errorf("step %s succeeded and is lost", step)
		}
	}
	s.Logf("%d steps failed during the election", len(w.lines("failed ")))
}

// repeat is the loop of a work that is written in Go.
func (s *site) repeat(step func(ctx context.Context, n int) error) work {
	var (
		mu      sync.Mutex
		report  strings.Builder
		running sync.WaitGroup
	)
	say := func(line string) {
		mu.Lock()
		defer mu.Unlock()
		report.WriteString(line + "\n")
	}
	paused := func() bool {
		_, err := os.Stat(s.path("pause"))
		return err == nil && s.Context().Err() == nil
	}
	running.Go(func() {
		for n := 0; s.Context().Err() == nil; n++ {
			if err := step(s.Context(), n); err != nil {
				say(fmt.Sprintf("failed %d: %q", n, err))
				time.Sleep(50 * time.Millisecond)
			} else {
				say(fmt.Sprintf("ok %d", n))
			}
			if paused() {
				say("paused")
			}
			for paused() {
				time.Sleep(10 * time.Millisecond)
			}
		}
	})
	s.Cleanup(running.Wait)
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return report.String()
	}
}
