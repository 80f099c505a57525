// Package importer moves data between a cluster and Redis: from an RDB file,
// from a live server as its replica, and out again as a backup.
package importer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/topology"
)

const (
	// A step is sent once it passes either bound. They keep the time for which
	// it holds up the cluster's other clients to a few milliseconds.
	stepBytes    = 128 << 10
	stepCommands = 2048

	// patience is how long a cluster or a link may stay silent.
	patience   = time.Minute
	retryPause = 200 * time.Millisecond
)

// Options are what every job needs.
type Options struct {
	// Nodes are ways into one cluster. When one fails, the next is tried.
	Nodes []*redis.Options
	// Progress gets a line about once a second.
	Progress io.Writer
	// SkipUnreadable leaves out those keys of a file whose values cannot be read.
	SkipUnreadable bool
	// Replace makes the cluster hold a file's keys, libraries and feeds and no others.
	Replace bool
	// Partial allows a file that has only one shard's keys.
	Partial bool
	// Users and Settings restore those of a file too.
	Users, Settings bool
	// Sentinel, if set, finds a live source, whose Addr is then only a name.
	Sentinel *Sentinel
}

func (o *Options) report(format string, args ...any) {
	_, _ = fmt.Fprintf(o.Progress, format+"\n", args...) // the job matters more than its commentary
}

// target is the cluster being written to, through a lane for each shard.
type target struct {
	*Options
	ctx    context.Context
	layout *topology.Layout
	// lanes are in the order of the layout's shards.
	lanes []*lane

	// name identifies the import, and token this run of it.
	name, token string
}

// readLayout fails at once if no node answers.
func readLayout(ctx context.Context, o *Options) (*topology.Layout, error) {
	l, err := openLane(ctx, o.Nodes)
	if err != nil {
		return nil, err
	}
	l.close()
	return topology.Read(ctx, slices.Concat(o.Nodes[l.current:], o.Nodes[:l.current]))
}

func connect(ctx context.Context, o *Options) (*target, error) {
	layout, err := readLayout(ctx, o)
	if err == nil {
		err = layout.RequireUp()
	}
	if err != nil {
		return nil, err
	}
	return connectTo(ctx, o, layout)
}

func connectTo(ctx context.Context, o *Options, layout *topology.Layout) (*target, error) {
	t := &target{Options: o, ctx: ctx, layout: layout, token: rand.Text()}
	for _, s := range layout.Shards {
		l, err := openLane(ctx, s.Ways)
		if err != nil {
			t.close()
			return nil, err
		}
		l.target, t.lanes = t, append(t.lanes, l)
	}
	return t, nil
}

func (t *target) close() {
	for _, l := range t.lanes {
		l.close()
	}
}

func isReply(err error) bool { return errors.As(err, new(redis.Error)) }

func passing(err error) bool {
	return !isReply(err) || redis.IsClusterDownError(err) || redis.IsLoadingError(err) ||
		strings.HasPrefix(err.Error(), "ERR unknown outcome")
}

// begin takes the named import over from any earlier run, and returns its position on each shard.
func (t *target) begin(name string) (positions []string, err error) {
	t.name = name
	for _, l := range t.lanes {
		position, err := l.do("import", "begin", name, t.token).Text()
		if err != nil {
			return nil, fmt.Errorf("begin the import: %w", err)
		}
		positions = append(positions, position)
	}
	return positions, nil
}

// common returns the position that stands for those of all shards. They differ if a run ended between two lanes.
func common(positions []string) string {
	switch {
	case slices.Contains(positions, positionAborting):
		return positionAborting
	case slices.Contains(positions, positionReleasing):
		return positionReleasing
	case slices.Min(positions) != slices.Max(positions):
		return positionLoading
	}
	return positions[0]
}

// end comes to main last, so that main shows an import for as long as any shard has it.
func (t *target) end() error {
	for _, l := range slices.Backward(t.lanes) {
		if err := l.do("import", "end", t.name, t.token).Err(); err != nil {
			return err
		}
	}
	return nil
}

// addFlush deletes all keys and function libraries.
func (t *target) addFlush() {
	t.addToAll(0, []byte("flushall"))
	t.main().add(0, []byte("function"), []byte("flush"))
}

// sendFull starts those of a snapshot's steps that are full on their way.
func (t *target) sendFull() error {
	for _, l := range t.lanes {
		if !l.full() {
			continue
		}
		if err := l.send(positionLoading); err != nil {
			return err
		}
	}
	return nil
}

// commit sends the gathered steps and waits for them.
func (t *target) commit(position string) error {
	for _, l := range t.lanes {
		if err := l.send(position); err != nil {
			return err
		}
	}
	for _, l := range t.lanes {
		if err := l.wait(); err != nil {
			return err
		}
	}
	return nil
}

// setting reads one of the cluster's settings.
func (t *target) setting(name string) (string, error) {
	values, err := t.main().client().ConfigGet(t.ctx, name).Result()
	return values[name], err
}

// every calls fn at an interval, until the function that it returns is called.
func every(interval time.Duration, fn func()) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for tick := time.Tick(interval); ; {
			select {
			case <-tick:
				fn()
			case <-stopping:
				return
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}
