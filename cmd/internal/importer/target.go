// Package importer moves data between a cluster and Redis: from an RDB file,
// from a live server as its replica, and out again as a backup.
package importer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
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
	// Users and Settings restore those of a file too.
	Users, Settings bool
	// Sentinel, if set, finds a live source, whose Addr is then only a name.
	Sentinel *Sentinel
}

func (o *Options) report(format string, args ...any) {
	_, _ = fmt.Fprintf(o.Progress, format+"\n", args...) // the job matters more than its commentary
}

// target is the cluster being written to.
//
// Writes go in numbered steps, each one IMPORT APPLY. The cluster remembers the
// last number, so a step whose fate is unknown is simply sent again, to any node,
// and takes effect once. With the number it stores a position, which tells a
// later run where to go on. One step is in flight while the next is gathered.
type target struct {
	*Options
	ctx     context.Context
	clients []*redis.Client
	current int

	// name identifies the import, and token this run of it.
	name, token string
	steps       int

	gathering step
	// sent delivers the outcome of the step in flight, if there is one.
	sent chan error
}

type step struct {
	args     []any
	arena    []byte
	commands int
}

// connect fails at once if no node answers: a wrong address is not worth waiting for.
func connect(ctx context.Context, o *Options) (*target, error) {
	t := &target{Options: o, ctx: ctx, token: rand.Text()}
	for _, node := range o.Nodes {
		options := *node
		options.MaxRetries, options.DialerRetries = -1, 1
		options.ReadTimeout, options.WriteTimeout = patience/4, patience/4
		t.clients = append(t.clients, redis.NewClient(&options))
	}
	var failures []error
	for i, client := range t.clients {
		err := client.Ping(ctx).Err()
		t.current = i
		if err == nil {
			return t, nil
		}
		failures = append(failures, fmt.Errorf("connect to %s: %w", client.Options().Addr, err))
	}
	t.close()
	return nil, errors.Join(failures...)
}

func (t *target) close() {
	_ = t.wait() // the job has already ended, with its own error
	for _, client := range t.clients {
		_ = client.Close() // nothing is in flight
	}
}

func isReply(err error) bool { return errors.As(err, new(redis.Error)) }

func passing(err error) bool {
	return !isReply(err) || redis.IsClusterDownError(err) || redis.IsLoadingError(err) ||
		strings.HasPrefix(err.Error(), "ERR unknown outcome")
}

// do sends a command that is safe to repeat until some node answers it.
func (t *target) do(args ...any) *redis.Cmd {
	for start, told := time.Now(), false; ; told = true {
		client := t.clients[t.current]
		cmd := client.Do(t.ctx, args...)
		err := cmd.Err()
		if err == nil || !passing(err) || t.ctx.Err() != nil {
			return cmd
		}
		if time.Since(start) > patience {
			cmd.SetErr(fmt.Errorf("the cluster has not answered for %v: %w", patience, err))
			return cmd
		}
		if !told {
			t.report("%s: %v; trying again", client.Options().Addr, err)
		}
		t.current = (t.current + 1) % len(t.clients)
		time.Sleep(retryPause)
	}
}

// begin takes the named import over from any earlier run, and returns its position.
func (t *target) begin(name string) (string, error) {
	t.name = name
	position, err := t.do("import", "begin", name, t.token).Text()
	if err != nil {
		return "", fmt.Errorf("begin the import: %w", err)
	}
	return position, nil
}

func (t *target) end() error { return t.do("import", "end", t.name, t.token).Err() }

// stepHeader is the number of arguments ahead of a step's commands.
const stepHeader = 6

// add copies a command into the step being gathered.
func (t *target) add(db int, args ...[]byte) {
	s := &t.gathering
	if s.args == nil {
		s.args = make([]any, stepHeader, 1024)
	}
	s.args = append(s.args, db, len(args))
	for _, arg := range args {
		start := len(s.arena)
		s.arena = append(s.arena, arg...)
		s.args = append(s.args, s.arena[start:])
	}
	s.commands++
}

func (t *target) full() bool {
	return t.gathering.commands >= stepCommands || len(t.gathering.arena) >= stepBytes
}

// send starts the gathered step on its way, once the one before has landed.
func (t *target) send(position string) error {
	if err := t.wait(); err != nil {
		return err
	}
	t.steps++
	args := t.gathering.args
	if args == nil {
		args = make([]any, stepHeader)
	}
	copy(args, []any{"import", "apply", t.name, t.token, t.steps, position})
	sent := make(chan error, 1)
	t.gathering, t.sent = step{}, sent
	go func() { sent <- t.do(args...).Err() }()
	return nil
}

func (t *target) wait() error {
	if t.sent == nil {
		return nil
	}
	err := <-t.sent
	t.sent = nil
	if err != nil {
		return fmt.Errorf("write to the cluster: %w", err)
	}
	return nil
}

// commit sends the gathered step and waits for it.
func (t *target) commit(position string) error {
	if err := t.send(position); err != nil {
		return err
	}
	return t.wait()
}

// setting reads one of the cluster's settings.
func (t *target) setting(name string) (string, error) {
	values, err := t.clients[t.current].ConfigGet(t.ctx, name).Result()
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
