package once_test

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/node/once"
)

func answer(replies string) fault {
	return func(client, _ net.Conn, _ []byte) { _, _ = client.Write([]byte(replies)) }
}

func TestHook(t *testing.T) {
	addr, stop := startNode()
	defer stop()
	ctx, direct := t.Context(), redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: time.Minute})
	defer func() { must(direct.Close()) }()
	// through returns a client whose first node fails at the first request with the word.
	through := func(t *testing.T, word string, strike fault) *redis.Client {
		must(direct.FlushAll(ctx).Err())
		p := startProxy(addr, word, strike)
		client := once.NewClient(&redis.Options{Addr: p.Addr(), ReadTimeout: time.Minute}, addr)
		t.Cleanup(func() {
			must(client.Close())
			p.Close()
			if !p.struck.Load() {
				t.Error("nothing failed")
			}
		})
		return client
	}
	expect := func(t *testing.T, key, want string) {
		t.Helper()
		if got := direct.Get(ctx, key).Val(); got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}

	for name, strike := range map[string]fault{"lost reply": loseReply, "no quorum": answer("-CLUSTERDOWN down\r\n"),
		"unknown outcome": answer("-ERR unknown outcome\r\n")} {
		t.Run(name, func(t *testing.T) {
			client := through(t, "incr", strike)
			for want := range int64(2) {
				if got, err := client.Incr(ctx, "n").Result(); got != want+1 || err != nil {
					t.Errorf("got %d, %v", got, err)
				}
			}
			expect(t, "n", "2")
		})
	}

	for name, pipeline := range map[string]func(*redis.Client) redis.Pipeliner{
		"pipeline": (*redis.Client).Pipeline, "transaction": (*redis.Client).TxPipeline,
	} {
		t.Run(name, func(t *testing.T) {
			pipe := pipeline(through(t, "incr", loseReply))
			first, second, read := pipe.Incr(ctx, "n"), pipe.Incr(ctx, "n"), pipe.Get(ctx, "n")
			if _, err := pipe.Exec(ctx); err != nil || first.Val() != 1 || second.Val() != 2 || read.Val() != "2" {
				t.Errorf("got %v, %v, %v, %v", first, second, read, err)
			}
			expect(t, "n", "2")
		})
	}

	t.Run("half a pipeline", func(t *testing.T) {
		pipe := through(t, "incr", answer("$-1\r\n-CLUSTERDOWN down\r\n")).Pipeline()
		_, second := pipe.Get(ctx, "n"), pipe.Incr(ctx, "n")
		if _, err := pipe.Exec(ctx); !errors.Is(err, redis.Nil) || second.Err() != nil || second.Val() != 1 {
			t.Errorf("got %v, %v", second, err)
		}
	})

	t.Run("script", func(t *testing.T) {
		script := redis.NewScript("return redis.call('INCR', 'n')")
		if got, err := script.Run(ctx, through(t, "INCR", loseReply), nil).Int(); got != 1 || err != nil {
			t.Errorf("got %d, %v", got, err)
		}
		expect(t, "n", "1")
	})

	t.Run("a watched transaction is not resent", func(t *testing.T) {
		// After an EXECABORT, go-redis would go on with the same connection.
		client := through(t, "incr", answer("+OK\r\n-CLUSTERDOWN down\r\n-EXECABORT discarded\r\n"))
		err := client.Watch(ctx, func(tx *redis.Tx) error {
			pipe := tx.TxPipeline()
			pipe.Incr(ctx, "n")
			_, err := pipe.Exec(ctx)
			return err
		}, "n")
		if err == nil {
			t.Error("it succeeded")
		}
		expect(t, "n", "")
	})

	t.Run("a pop that was given up takes nothing", func(t *testing.T) {
		late := make(chan []byte, 1)
		client := through(t, "blpop", func(client, _ net.Conn, request []byte) {
			late <- append([]byte(nil), request...)
			_ = client.Close()
		})
		if err := client.Do(ctx, "blpop", "jobs", 0.01).Err(); !errors.Is(err, redis.Nil) {
			t.Fatal(err)
		}
		must(direct.RPush(ctx, "jobs", "job").Err())
		server, err := net.Dial("tcp", addr)
		must(err)
		loseReply(server, server, <-late)
		if left := direct.LLen(ctx, "jobs").Val(); left != 1 {
			t.Errorf("%d jobs are left", left)
		}
	})

	t.Run("the context ends the retries", func(t *testing.T) {
		refused := &net.OpError{Op: "dial", Err: errors.New("refused")}
		client := once.NewClient(&redis.Options{Dialer: func(context.Context, string, string) (net.Conn, error) {
			return nil, refused
		}})
		defer func() { must(client.Close()) }()
		brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		if err := client.Incr(brief, "n").Err(); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
	})
}
