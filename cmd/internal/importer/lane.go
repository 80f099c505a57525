package importer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// lane is the way to one shard of the target.
//
// Writes go in numbered steps, each one IMPORT APPLY. The shard remembers the
// last number, so a step whose fate is unknown is simply sent again, to any node,
// and takes effect once. With the number it stores a position, which tells a
// later run where to go on. One step is in flight while the next is gathered.
type lane struct {
	target  *target
	clients []*redis.Client
	current int
	steps   int

	gathering step
	// sent delivers the outcome of the step in flight, if there is one.
	sent chan error
	// ahead is set while the shard has had the writes that are being read, from a run that ended between two lanes.
	ahead bool
}

type step struct {
	args     []any
	arena    []byte
	commands int
}

// openLane fails at once if no node answers: a wrong address is not worth waiting for.
func openLane(ctx context.Context, nodes []*redis.Options) (*lane, error) {
	l := new(lane)
	for _, node := range nodes {
		options := *node
		options.MaxRetries, options.DialerRetries = -1, 1
		options.ReadTimeout, options.WriteTimeout = patience/4, patience/4
		l.clients = append(l.clients, redis.NewClient(&options))
	}
	var failures []error
	for i, client := range l.clients {
		err := client.Ping(ctx).Err()
		l.current = i
		if err == nil {
			return l, nil
		}
		failures = append(failures, fmt.Errorf("connect to %s: %w", client.Options().Addr, err))
	}
	l.close()
	return nil, errors.Join(failures...)
}

func (l *lane) close() {
	_ = l.wait() // the job has already ended, with its own error
	for _, client := range l.clients {
		_ = client.Close() // nothing is in flight
	}
}

func (l *lane) client() *redis.Client { return l.clients[l.current] }

// do sends a command that is safe to repeat until some node answers it.
func (l *lane) do(args ...any) *redis.Cmd {
	t := l.target
	for start, told := time.Now(), false; ; told = true {
		client := l.client()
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
		l.current = (l.current + 1) % len(l.clients)
		time.Sleep(retryPause)
	}
}

// stepHeader is the number of arguments ahead of a step's commands.
const stepHeader = 6

// add copies a command into the step being gathered.
func (l *lane) add(db int, args ...[]byte) {
	if l.ahead {
		return
	}
	s := &l.gathering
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

func (l *lane) full() bool {
	return l.gathering.commands >= stepCommands || len(l.gathering.arena) >= stepBytes
}

// send starts the gathered step on its way, once the one before has landed.
func (l *lane) send(position string) error {
	if err := l.wait(); err != nil || l.ahead {
		return err
	}
	l.steps++
	args := l.gathering.args
	if args == nil {
		args = make([]any, stepHeader)
	}
	copy(args, []any{"import", "apply", l.target.name, l.target.token, l.steps, position})
	sent := make(chan error, 1)
	l.gathering, l.sent = step{}, sent
	go func() { sent <- l.do(args...).Err() }()
	return nil
}

func (l *lane) wait() error {
	if l.sent == nil {
		return nil
	}
	err := <-l.sent
	l.sent = nil
	switch {
	case err == nil:
		return nil
	case misplaced(err):
		return fmt.Errorf("write to the cluster: a key is not on the shard that it was sent to, "+
			"as after a move of slots: %w", err)
	}
	return fmt.Errorf("write to the cluster: %w", err)
}
