//go:build integration

package upgrade

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const (
	// roundEvery paces a client, which keeps the data small.
	roundEvery = 10 * time.Millisecond
	// roundsPerStep is how many rounds show that the cluster works after a step.
	roundsPerStep = 10

	counterScript  = "return redis.call('incr', KEYS[1])"
	counterLibrary = `#!lua name=counter
redis.register_function('count', function(keys) return redis.call('incr', keys[1]) end)`
)

// tallies are reads that each give the number of rounds, if no write was lost or repeated.
var tallies = [][]any{
	{"GET", "string"}, {"HGET", "hash", "rounds"}, {"ZSCORE", "zset", "rounds"}, {"LLEN", "list"}, {"SCARD", "set"},
	{"XLEN", "stream"}, {"BITCOUNT", "bitmap"}, {"ZCARD", "places"},
	{"GET", "by-script"}, {"GET", "by-function"}, {"GET", "{by-transaction}"},
	// The feed gains an entry as each round's short-lived key expires.
	{"XLEN", "expired"},
}

// load is clients that use every type, scripts, transactions and expiry, and never retry.
type load struct {
	script string       // the digest of counterScript
	begun  atomic.Int64 // rounds, which also numbers them
	ended  atomic.Int64
	// moving allows for a move of slots, which may fail an EXEC after WATCH as another client would.
	moving bool

	mu       sync.Mutex
	failures []error
}

// newLoad stores what the rounds need.
func newLoad(t *testing.T, n *harness.Node) *load {
	client, ctx := n.Client(), t.Context()
	script, err := client.ScriptLoad(ctx, counterScript).Result()
	must(t, err)
	must(t, client.FunctionLoad(ctx, counterLibrary).Err())
	must(t, client.Do(ctx, "EXPIRE.FEED", "ADD", "expired", "MATCH", "brief:*", "MAXLEN", 1_000_000).Err())
	must(t, client.Do(ctx, "ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all").Err())
	return &load{script: script}
}

// round adds one to every tally.
func (l *load) round(ctx context.Context, client *redis.Client) error {
	number := l.begun.Add(1)
	name := strconv.FormatInt(number, 10)
	_, err := client.Pipelined(ctx, func(p redis.Pipeliner) error {
		p.Incr(ctx, "string")
		p.HIncrBy(ctx, "hash", "rounds", 1)
		p.HSet(ctx, "hash", name, "brief")
		p.HPExpire(ctx, "hash", 20*time.Millisecond, name)
		p.ZIncrBy(ctx, "zset", 1, "rounds")
		p.RPush(ctx, "list", name)
		p.SAdd(ctx, "set", name)
		p.XAdd(ctx, &redis.XAddArgs{Stream: "stream", Values: []string{"round", name}})
		p.SetBit(ctx, "bitmap", number, 1)
		p.PFAdd(ctx, "distinct", name)
		p.GeoAdd(ctx, "places", &redis.GeoLocation{Name: name, Longitude: float64(number % 180), Latitude: 50})
		p.Set(ctx, "brief:"+name, name, 20*time.Millisecond)
		p.EvalSha(ctx, l.script, []string{"by-script"})
		p.FCall(ctx, "count", []string{"by-function"})
		return nil
	})
	if err != nil {
		return err
	}
	if seen, err := client.SIsMember(ctx, "set", name).Result(); !seen {
		return errors.Join(fmt.Errorf("a read did not see round %s", name), err)
	}
	for {
		err := client.Watch(ctx, func(tx *redis.Tx) error {
			_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error {
				p.Incr(ctx, "{by-transaction}")
				p.Set(ctx, "{by-transaction}last-round", name, 0)
				return nil
			})
			return err
		}, "{by-transaction}never-written")
		if !l.moving || !errors.Is(err, redis.TxFailedErr) {
			return err
		}
	}
}

// during runs a step while a client of each of the nodes makes rounds.
func (l *load) during(t *testing.T, nodes []*harness.Node, step func()) {
	t.Helper()
	var clients sync.WaitGroup
	var stopping atomic.Bool
	stop := func() {
		stopping.Store(true)
		clients.Wait()
	}
	defer stop()
	for _, n := range nodes {
		options := n.Options()
		options.Username, options.Password = "app", "secret"
		clients.Go(func() {
			client := redis.NewClient(options)
			defer func() { _ = client.Close() }()
			for pace := time.Tick(roundEvery); !stopping.Load(); <-pace {
				if err := l.round(t.Context(), client); err != nil {
					l.fail(fmt.Errorf("a client of %s: %w", n.Name, err))
					return
				}
				l.ended.Add(1)
			}
		})
	}
	l.advance(t)
	step()
	l.advance(t)
	stop()
	must(t, l.err())
}

func (l *load) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failures = append(l.failures, err)
}

func (l *load) err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(l.failures...)
}

// advance waits for some more rounds.
func (l *load) advance(t *testing.T) {
	t.Helper()
	goal := l.ended.Load() + roundsPerStep
	must(t, harness.Poll(func() error {
		if l.ended.Load() < goal && l.err() == nil {
			return errors.New("the clients make no progress")
		}
		return nil
	}))
	must(t, l.err())
}

// checkTallies checks a node's tallies while no client runs.
func (l *load) checkTallies(t *testing.T, n *harness.Node) {
	t.Helper()
	client, want := n.Client(), fmt.Sprint(l.ended.Load())
	must(t, harness.Poll(func() error {
		for _, read := range tallies {
			if got, err := client.Do(t.Context(), read...).Result(); err != nil || fmt.Sprint(got) != want {
				return fmt.Errorf("%v on %s gave %v (%v) after %s rounds", read, n.Name, got, err, want)
			}
		}
		return nil
	}))
}
