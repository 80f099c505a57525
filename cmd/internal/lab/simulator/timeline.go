package simulator

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/faults"
)

// detailMark begins the lines that are too many to print: requests, and the nodes' debug logs.
const detailMark = "."

// A timeline is the record of one seed: what was done, what the nodes logged and what clients saw, in order.
type timeline struct {
	mu      sync.Mutex // guards the fields below
	out     *bufio.Writer
	counts  map[string]int
	slowest time.Duration
	err     error
}

func newTimeline(out io.Writer) *timeline {
	return &timeline{out: bufio.NewWriterSize(out, 64<<10), counts: map[string]int{}}
}

// line is written out at once, since a panic may be next.
func (t *timeline) line(who, text string) { t.write(" ", who, text) }

func (t *timeline) detail(who, text string) { t.write(detailMark, who, text) }

func (t *timeline) write(mark, who, text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A write fails only if the reader has gone.
	_, _ = fmt.Fprintf(t.out, "%s%s %-2s %s\n", mark, time.Now().Format("15:04:05.000000"), who, text)
	if mark != detailMark {
		_ = t.out.Flush()
	}
	if who == "client" {
		return
	}
	for _, paths := range []map[string]string{rarePaths, movePaths} {
		for path, sign := range paths {
			if strings.Contains(text, sign) {
				t.counts[path]++
			}
		}
	}
}

func (t *timeline) count(what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[what]++
}

func (t *timeline) served(after time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.slowest = max(t.slowest, after)
}

// fail records a violation that was seen off the scenario's goroutine. The first one counts.
func (t *timeline) fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil {
		t.err = err
	}
}

func (t *timeline) failure() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

// nodeLog is the slog.Handler of one process.
type nodeLog struct {
	timeline *timeline
	machine  *machine
	process  *process
}

func (nodeLog) Enabled(context.Context, slog.Level) bool { return true }
func (l nodeLog) WithAttrs([]slog.Attr) slog.Handler     { return l }
func (l nodeLog) WithGroup(string) slog.Handler          { return l }

func (l nodeLog) Handle(_ context.Context, r slog.Record) error {
	if l.process.crashed.Load() {
		return nil
	}
	text := r.Message
	for attr := range r.Attrs {
		text += " " + attr.String()
	}
	text = strings.ReplaceAll(text, "\n", " ")
	if r.Level >= slog.LevelInfo {
		l.timeline.line(l.machine.name, text)
	} else {
		l.timeline.detail(l.machine.name, text)
	}
	elections := &l.machine.group.elections
	err := errors.Join(faults.CheckLog(text), elections.follow(l.machine, text), l.process.followSnapshots(text))
	if err != nil {
		l.timeline.fail(err)
	}
	return nil
}
