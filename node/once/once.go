// Package once gives a go-redis client a hook that makes its writes safe to retry on any node of a
// Mayfly cluster.
//
// The hook sends each write inside ONCE, with a random token, and ends each transaction with ONCE
// and EXEC. When a connection breaks, or a node has no quorum, it sends the same again to the next
// node. So the caller sees one reply, and the write is applied once.
//
// It gives up when the context ends, or a minute after the first failure, which is well within the
// default once-ttl. The outcome is then unknown. So it is for a transaction inside Client.Watch,
// which is never resent, because its watch ends with its connection.
package once

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	patience = time.Minute
	pause    = 50 * time.Millisecond
	// dialTimeout is the default of go-redis, which it applies only to a dialer of its own making.
	dialTimeout = 5 * time.Second
)

// NewClient returns a client with the hook. It starts on options.Addr, and moves on to each of the
// others in turn when its node fails. It makes the client itself because the hook must know every
// connection, from the first.
func NewClient(options *redis.Options, others ...string) *redis.Client {
	own := *options
	nodes := &rotation{others: slices.Clone(others), dial: own.Dialer}
	if nodes.dial == nil {
		own.DialTimeout = cmp.Or(own.DialTimeout, dialTimeout)
		nodes.dial = redis.NewDialer(&own)
	}
	// The hook does the retrying, since the client would go back to the same node.
	own.Dialer, own.MaxRetries = nodes.connect, -1
	client := redis.NewClient(&own)
	client.AddHook(hook{nodes})
	return client
}

type hook struct{ nodes *rotation }

func (hook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		kind, token := kindOf(cmd), ""
		if kind == other {
			return h.insist(ctx, func() (bool, error) {
				err := next(ctx, cmd)
				return errors.Is(err, errLeft), err
			})
		}
		sent := cmd
		if kind != read {
			token = rand.Text()
			sent = withToken(cmd, token)
		}
		copies := 0
		send := func() (bool, error) {
			copies++
			err := next(ctx, sent)
			return mayPass(err) && !cmd.NoRetry(), err
		}
		err := h.insist(ctx, send)
		if kind == blockingWrite && copies > 1 && errors.Is(err, redis.Nil) && h.wasSpent(ctx, next, token) {
			return h.insist(ctx, send)
		}
		return err
	}
}

// wasSpent follows a blocking pop that was resent and then timed out. Its first copy may still be
// waiting on a node that was cut off, and would take an element for nobody. Spending the token on
// an empty script prevents that, or else shows that it has already happened.
func (h hook) wasSpent(ctx context.Context, next redis.ProcessHook, token string) bool {
	err := h.insist(ctx, func() (bool, error) {
		err := next(ctx, redis.NewCmd(ctx, "once", token, "eval", "return 1", 0))
		return mayPass(err), err
	})
	return err != nil && strings.HasPrefix(err.Error(), "ERR this ONCE token was used")
}

func (h hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		sent, whole, resendable := prepare(cmds)
		if !resendable {
			return next(ctx, sent)
		}
		from := 0
		err := h.insist(ctx, func() (bool, error) {
			for _, cmd := range sent[from:] {
				cmd.SetErr(nil)
			}
			err := next(ctx, sent[from:])
			failed := slices.IndexFunc(sent[from:], func(cmd redis.Cmder) bool { return mayPass(cmd.Err()) })
			if failed > 0 && !whole {
				from += failed // what comes before has its reply
			}
			return failed >= 0 || mayPass(err), err
		})
		for _, cmd := range sent[:from] {
			if cmd.Err() != nil {
				return cmd.Err() // a pipeline's error is that of its first command to fail
			}
		}
		return err
	}
}

// insist calls send until it no longer asks to be called again, each time on the next node.
func (h hook) insist(ctx context.Context, send func() (again bool, err error)) error {
	var giveUp time.Time
	for {
		turn := h.nodes.turn.Load()
		again, err := send()
		// Inside Client.Watch, go-redis keeps to one connection, and says this once it is lost.
		if !again || (err != nil && strings.HasPrefix(err.Error(), "redis: Conn is in a bad state")) {
			return err
		}
		if errors.Is(err, errLeft) && ctx.Err() == nil {
			continue // only the connection was old, and nothing has been sent on it
		}
		h.nodes.leave(turn)
		if giveUp.IsZero() {
			giveUp = time.Now().Add(patience)
		}
		if time.Now().After(giveUp) {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(pause):
		}
	}
}

// passing lists how the errors start with which a node says that it cannot serve just now.
var passing = []string{"CLUSTERDOWN ", "LOADING ", "TRYAGAIN ", "ERR unknown outcome", "ERR the node is stopping"}

// mayPass reports whether another node, or another moment, may do better.
func mayPass(err error) bool {
	if err == nil || errors.Is(err, context.Canceled) {
		return false
	}
	if _, ok := errors.AsType[net.Error](err); ok {
		return true
	}
	return errors.Is(err, errLeft) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		slices.ContainsFunc(passing, func(start string) bool { return strings.HasPrefix(err.Error(), start) })
}
