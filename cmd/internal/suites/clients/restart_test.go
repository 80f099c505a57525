//go:build integration

package clients

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// stepPause keeps the clients that share a restart from taking all the processors.
const stepPause = 5 * time.Millisecond

// All the clients work through one rolling restart, and each must count exactly.
func TestRollingRestart(t *testing.T) {
	harness.Require(t, "prometheus-redis-exporter")
	requireClient(t, ruby, "-e", "gem 'redis'")
	s := pythonSite(t, "redis-py with Sentinel", "redis")
	must(t, os.WriteFile(s.path("example.rb"), []byte(s.example("redis-rb with Sentinel")), 0o600))
	works := map[string]work{
		"go-redis": s.goRedisCounter(),
		"redis-py": s.start("redis-py", python, "count.py"),
		"redis-rb": s.start("redis-rb", ruby, "count.rb"),
		"asynq":    s.asynqTasks(),
	}
	scrape := s.startExporter()
	advance := func() {
		for _, w := range works {
			s.advance(w, stepsPerPhase)
		}
		must(t, harness.Poll(scrape))
	}
	advance()
	// Each node is stopped while it is the master, which is the hard case, or else last.
	for remaining := []*harness.Node{s.own, s.witness, s.leader}; len(remaining) > 0; {
		master := s.master()
		i := max(0, slices.IndexFunc(remaining, func(n *harness.Node) bool { return n.Addr == master }))
		n := remaining[i]
		remaining = slices.Delete(remaining, i, i+1)
		must(t, n.Terminate())
		s.revive(n)
		advance()
	}
	must(t, os.WriteFile(s.path("pause"), nil, 0o600))
	for name, w := range works {
		s.await(w, "paused", 1)
		s.wantNoFailure(w)
		steps := len(w.lines("ok "))
		t.Logf("%s took %d steps", name, steps)
		must(t, harness.Poll(func() error { // asynq's last tasks may still be running
			if count, err := s.witness.Client().Get(t.Context(), "count:"+name).Int(); count != steps {
				return fmt.Errorf("%s took %d steps, and counted %d (error: %v)", name, steps, count, err)
			}
			return nil
		}))
	}
}

func (s *site) sentinels() (addrs []string) {
	for _, port := range s.sentinelPorts {
		addrs = append(addrs, harness.Loopback(port))
	}
	return addrs
}

// master returns the address of the node that Sentinel names.
func (s *site) master() (addr string) {
	sentinel := redis.NewSentinelClient(&redis.Options{Addr: s.sentinels()[0]})
	defer func() { _ = sentinel.Close() }()
	must(s.T, harness.Poll(func() error {
		at, err := sentinel.GetMasterAddrByName(s.Context(), "mayfly").Result()
		addr = strings.Join(at, ":")
		return err
	}))
	return addr
}

func (s *site) failoverClient() *redis.Client {
	client := redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: "mayfly", SentinelAddrs: s.sentinels(), ReadTimeout: 30 * time.Second,
	})
	s.Cleanup(func() { _ = client.Close() })
	return client
}

func (s *site) goRedisCounter() work {
	client := s.failoverClient()
	return s.repeat(func(ctx context.Context, _ int) error {
		time.Sleep(stepPause)
		return client.Incr(ctx, "count:go-redis").Err()
	})
}

// asynqTasks starts a worker whose tasks count, and returns the work of enqueuing them.
func (s *site) asynqTasks() work {
	sentinels, counter := s.sentinels(), s.failoverClient()
	mayfly := asynq.RedisFailoverClientOpt{MasterName: "mayfly", SentinelAddrs: sentinels, ReadTimeout: time.Minute}
	worker := asynq.NewServer(mayfly, asynq.Config{
		Concurrency: 8, TaskCheckInterval: 20 * time.Millisecond, LogLevel: asynq.ErrorLevel,
	})
	must(s.T, worker.Start(asynq.HandlerFunc(func(ctx context.Context, _ *asynq.Task) error {
		return counter.Incr(ctx, "count:asynq").Err()
	})))
	s.Cleanup(worker.Shutdown)
	client := asynq.NewClient(mayfly)
	s.Cleanup(func() { _ = client.Close() })
	return s.repeat(func(ctx context.Context, n int) error {
		time.Sleep(4 * stepPause)
		_, err := client.EnqueueContext(ctx, asynq.NewTask("count", []byte(strconv.Itoa(n))))
		return err
	})
}

// startExporter runs redis_exporter, and returns a check of what it says of every node.
func (s *site) startExporter() func() error {
	port, err := s.lab.Ports(1)
	must(s.T, err)
	addr := harness.Loopback(port)
	s.start("exporter", "prometheus-redis-exporter", "--web.listen-address="+addr, "--redis.addr="+s.own.Addr)
	return func() error {
		for _, n := range []*harness.Node{s.own, s.witness, s.leader} {
			metrics, err := fetch("http://" + addr + "/scrape?target=" + n.Addr)
			if err != nil {
				return err
			}
			for _, want := range []string{"up 1", `exporter_last_scrape_error{err=""} 0`, "connected_slaves 2"} {
				if !strings.Contains(metrics, "\nredis_"+want+"\n") {
					return fmt.Errorf("the exporter does not say redis_%s of %s", want, n.Name)
				}
			}
		}
		return nil
	}
}

func fetch(url string) (string, error) {
	response, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
