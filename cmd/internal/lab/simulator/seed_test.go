package simulator

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/faults"
)

const (
	// Each seed runs in a process of its own, which this variable names it to. So a panic costs one seed, and no seed
	// depends on what ran before it.
	seedVariable = "MAYFLY_SIMULATOR_SEED"
	// suiteVariable has the name of the seed's suite.
	suiteVariable = "MAYFLY_SIMULATOR_SUITE"
	resultMark    = "result: "
)

// A suite is a kind of cluster, with seeds of its own.
type suite struct {
	name      string
	draw      func(*rand.Rand) plan
	mustReach func() []string
}

var (
	oneShard      = suite{"simulator", drawPlan, mustReach}
	severalShards = suite{"shards", drawShardedPlan, mustReachWithShards}
)

// A result is the outcome of one seed.
type result struct {
	Failure, Picture string
	Counts           map[string]int
	Virtual, Slowest time.Duration

	seed     uint64
	cpu      time.Duration
	timeline string
}

// play is the seed's own process. It prints the timeline and then the result.
func (s suite) play(t *testing.T, seed uint64) {
	useHugePages()
	debug.SetGCPercent(300)
	cryptotest.SetGlobalRandom(t, seed) // for the nodes' IDs, whose order decides who founds a cluster and who stands
	events := newTimeline(os.Stdout)
	type outcome struct {
		clients *faults.Round
		took    time.Duration
		err     error
	}
	done := make(chan outcome)
	go synctest.Test(t, func(*testing.T) {
		w, began := newWorld(seed, s.draw, events), time.Now()
		err := cmp.Or(w.run(), events.failure())
		done <- outcome{w.clients, time.Since(began), err}
		// A node whose disk has failed leaves goroutines behind, for the end of its process to clear away. This wait
		// on a channel from outside keeps the bubble from ending and reporting them.
		<-done
	})
	o := <-done
	if o.err == nil {
		o.err = o.clients.Judge()
	}
	events.mu.Lock() // for good: the timeline is over
	r := result{Counts: o.clients.Count(), Virtual: o.took, Slowest: events.slowest, Picture: faults.Picture(o.err)}
	maps.Copy(r.Counts, events.counts)
	if o.err != nil {
		r.Failure = o.err.Error()
	}
	_, _ = events.out.WriteString(resultMark) // Flush reports any error
	if err := json.NewEncoder(events.out).Encode(r); err != nil {
		t.Fatal(err)
	}
	if err := events.out.Flush(); err != nil {
		t.Fatal(err)
	}
}

func TestOneSeed(t *testing.T) {
	seed, err := strconv.ParseUint(os.Getenv(seedVariable), 10, 64)
	if err != nil {
		t.Skip("the other tests run this in a process of its own")
	}
	if os.Getenv(suiteVariable) == severalShards.name {
		severalShards.play(t, seed)
	} else {
		oneShard.play(t, seed)
	}
}

// runSeed runs a seed on one core, where the order of goroutines varies least.
func (s suite) runSeed(seed uint64, env ...string) result {
	cmd := exec.Command(os.Args[0], "-test.run=^TestOneSeed$", "-test.timeout="+patience.String())
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1", "TZ=UTC", fmt.Sprint(seedVariable, "=", seed))
	cmd.Env = append(append(cmd.Env, suiteVariable+"="+s.name), env...)
	output, err := cmd.CombinedOutput()
	timeline, encoded, finished := bytes.Cut(output, []byte("\n"+resultMark))
	r := result{seed: seed, timeline: string(timeline)}
	if finished && err == nil {
		err = json.NewDecoder(bytes.NewReader(encoded)).Decode(&r)
	}
	if !finished || err != nil {
		_, panicked, _ := strings.Cut(r.timeline, "panic: ")
		panicked, _, _ = strings.Cut(panicked, "\n")
		r.Failure = fmt.Sprintf("the process ended with %v: %s", err, panicked)
	}
	if cmd.ProcessState != nil {
		r.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	return r
}
