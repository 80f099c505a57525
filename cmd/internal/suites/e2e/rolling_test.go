package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// rollout is three nodes with a config file each, under a load that retries nothing. Each node has one
// client, which keeps a counter and connects anew now and then. Any error or miscount fails the test.
type rollout struct {
	*harness.Cluster
	t   *testing.T
	lab *harness.Lab
	// rounds counts each client's connections.
	rounds [3]atomic.Int64

	// mu is held by each client for as long as it has a connection.
	mu sync.RWMutex
	// drained is the node whose client has moved to the next, as it would when /readyz fails.
	drained *harness.Node
	adjust  func(n *harness.Node, options *redis.Options)
}

const incrsPerConnection = 10

func startRollout(t *testing.T, conf string, adjust func(*harness.Node, *redis.Options)) *rollout {
	r := &rollout{t: t, lab: harness.ForTest(t, binary), adjust: adjust}
	var err error
	r.Cluster, err = r.lab.Cluster(3, "--fsync", "never", "--request-timeout", "30000")
	must(t, err)
	for _, n := range r.Nodes {
		n.Args = append(n.Args, "--config", r.write(n, conf))
		must(t, n.Start())
	}
	r.awaitServing()
	ctx, stop := context.WithCancel(context.Background())
	var clients sync.WaitGroup
	for i := range r.Nodes {
		clients.Go(func() {
			// The pace leaves the processors to the nodes, and to other tests.
			for pace := time.Tick(25 * time.Millisecond); ctx.Err() == nil && !t.Failed(); <-pace {
				if err := r.count(i); err != nil {
					t.Errorf("client %d: %v", i, err)
				}
			}
		})
	}
	t.Cleanup(func() {
		stop()
		clients.Wait()
		r.checkCounters()
	})
	r.awaitLoad()
	return r
}

func (r *rollout) write(n *harness.Node, conf string) (path string) {
	path = filepath.Join(r.lab.Dir(), n.Name+".conf")
	must(r.t, os.WriteFile(path, []byte(conf), 0o600))
	return path
}

func (r *rollout) options(n *harness.Node) *redis.Options {
	options := n.Options()
	r.adjust(n, options)
	return options
}

func (r *rollout) client(n *harness.Node) *redis.Client { return r.lab.Client(r.options(n)) }

func (r *rollout) count(i int) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	n := r.Nodes[i]
	if n == r.drained {
		n = r.Nodes[(i+1)%len(r.Nodes)]
	}
	client := redis.NewClient(r.options(n))
	defer func() { _ = client.Close() }()
	for step := range int64(incrsPerConnection) {
		want := r.rounds[i].Load()*incrsPerConnection + step + 1
		if err := is(client.Incr(context.Background(), "counter:"+strconv.Itoa(i)), want); err != nil {
			return fmt.Errorf("through %s: %w", n.Name, err)
		}
	}
	r.rounds[i].Add(1)
	return nil
}

func (r *rollout) checkCounters() {
	for _, n := range r.Nodes {
		for i := range r.rounds {
			want := strconv.FormatInt(r.rounds[i].Load()*incrsPerConnection, 10)
			must(r.t, is(r.client(n).Get(context.Background(), "counter:"+strconv.Itoa(i)), want))
		}
	}
}

// awaitLoad returns once every client has made a whole new connection's worth of writes.
func (r *rollout) awaitLoad() {
	r.t.Helper()
	var wants []int64
	for i := range r.rounds {
		wants = append(wants, r.rounds[i].Load()+2)
	}
	for i, want := range wants {
		eventually(r.t, func() error {
			if r.t.Failed() {
				r.t.FailNow()
			} else if r.rounds[i].Load() < want {
				return fmt.Errorf("client %d makes no progress", i)
			}
			return nil
		})
	}
}

// awaitServing waits until every node reaches all three, as serving voters that gossip holds to be alive.
func (r *rollout) awaitServing() {
	r.t.Helper()
	for _, n := range r.Nodes {
		client := r.client(n)
		eventually(r.t, func() error {
			status, err := client.Do(r.t.Context(), "MAYFLY", "STATUS").Text()
			if strings.Count(status, `"serving"`) != len(r.Nodes) || strings.Contains(status, "joining") {
				return errors.Join(err, fmt.Errorf("%s has the status %s", n.Name, status))
			}
			return nil
		})
	}
}

// moveClients changes how they connect.
func (r *rollout) moveClients(adjust func(*harness.Node, *redis.Options)) {
	r.t.Helper()
	r.mu.Lock()
	r.adjust = adjust
	r.mu.Unlock()
	r.awaitLoad()
}

func (r *rollout) drain(n *harness.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.drained = n
}

// hangUp gives a node a new file and SIGHUP, and waits for one more such line in its log.
func hangUp(t *testing.T, n *harness.Node, path, conf, line string) {
	t.Helper()
	before := strings.Count(n.Output(), line)
	must(t, os.WriteFile(path, []byte(conf), 0o600))
	must(t, n.Signal(syscall.SIGHUP))
	eventually(t, func() error {
		if strings.Count(n.Output(), line) == before {
			return fmt.Errorf("%s has not logged %q", n.Name, line)
		}
		return nil
	})
}

// reloadEach is a round by SIGHUP.
func (r *rollout) reloadEach(conf string) {
	r.t.Helper()
	for _, n := range r.Nodes {
		hangUp(r.t, n, r.write(n, conf), conf, "configuration reloaded")
		r.awaitLoad()
		r.awaitServing()
	}
}

// restartEach is a round by restarts.
func (r *rollout) restartEach(conf func(*harness.Node) string) {
	r.t.Helper()
	for _, n := range r.Nodes {
		r.write(n, conf(n))
		r.drain(n)
		must(r.t, n.Terminate())
		must(r.t, n.Start())
		r.awaitServing()
		r.drain(nil)
		r.awaitLoad()
	}
}

func same(conf string) func(*harness.Node) string { return func(*harness.Node) string { return conf } }
