package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/resp"
)

const (
	mirroredPerSecond = 20_000
	// mirroredPhase is how long each of a trial's loads lasts.
	mirroredPhase = 4 * time.Second
)

func init() {
	register(suite{
		name: "mirror",
		about: "mayfly mirror from three nodes, under 20,000 writes a second: " +
			"SETs of 1 KiB and of 32 bytes with TTLs, and pushes to one list. " +
			"The lag is timed by a key that is read back from the target.",
		trials: []trial{
			{"to Redis", func(r *run) error { return r.mirrorTo("Redis") }},
			{"to Mayfly", func(r *run) error { return r.mirrorTo("Mayfly") }},
		},
		rows: []row{
			{"Writes made while mirroring to Redis", "/s", "Redis rate", "", target{atLeast: 19_800, absolute: true}},
			{"Longest lag of Redis", "ms", "Redis lag", "", target{atMost: 1000, absolute: true}},
			{"Writes made while mirroring to one Mayfly node", "/s", "Mayfly rate", "",
				target{atLeast: 19_800, absolute: true}},
			{"Longest lag of that node", "ms", "Mayfly lag", "", target{atMost: 1000, absolute: true}},
			{"Mirror's highest RssAnon, with Redis frozen for 4 s and then catching up", "MiB", "slow memory",
				"Redis memory", target{atMost: 96, absolute: true}},
			{"Catching up after that, as the writes go on", "ms", "catching up", "", target{}},
		},
	})
}

// mirroredLoad keeps to its rate, and catches up when a reply is late. Most of its keys are new.
func mirroredLoad(duration time.Duration) drive {
	const clients, depth = 10, 50
	large := strings.Repeat(smallValue, 32)
	return drive{clients: clients, duration: duration, pipelines: func(random *rand.Rand) pipeline {
		due := time.Now()
		return func(out *resp.Writer) (int, int) {
			time.Sleep(time.Until(due))
			due = due.Add(time.Second * clients * depth / mirroredPerSecond)
			for i := range depth {
				switch i % 10 {
				case 0:
					out.Strings("RPUSH", "queue", smallValue)
				case 1:
					keyCommand(out, "SET", random.Uint64N(1_000_000), large)
				default:
					keyCommand(out, "SET", random.Uint64N(1_000_000), smallValue, "EX", "3600")
				}
			}
			return depth, depth
		}
	}}
}

// mirroring is a mirror between the servers of a trial.
type mirroring struct {
	*run
	process  *harness.Process
	from, to *redis.Client
}

func (r *run) mirrorTo(system string) error {
	nodes, err := r.startTrio()
	if err != nil {
		return err
	}
	standby, err := r.startMirrorTarget(system)
	if err != nil {
		return err
	}
	m := mirroring{run: r, from: nodes[0].Client(), to: standby.Client(), process: r.lab.Mayfly("mirror", "mirror",
		"--to", "redis://"+standby.Addr, "--addr", nodes[1].Addr, "--fallback", nodes[2].Addr+","+nodes[0].Addr)}
	if err := m.process.Start(); err != nil {
		return err
	}
	if _, err := m.lag(); err != nil {
		return err
	}

	var lags []time.Duration
	rate, memory, err := m.underLoad(nodes[0], func(loaded func() bool) error {
		for loaded() {
			lag, err := m.lag()
			if err != nil {
				return err
			}
			lags = append(lags, lag)
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.record(system+" rate", rate)
	r.record(system+" lag", float64(slices.Max(append(lags, 0)).Milliseconds()))
	r.record(system+" memory", memory)
	if system == "Redis" {
		if err := m.stall(nodes[0], standby); err != nil {
			return err
		}
	}
	// The figures count only if the copy was right.
	err = m.process.Terminate()
	if out := m.process.Output(); err != nil || strings.Contains(out, "copying again") {
		return fmt.Errorf("the cut-over was not clean (%v): %s", err, out)
	}
	return nil
}

func (r *run) startMirrorTarget(system string) (*harness.Server, error) {
	if system == "Redis" {
		return r.lab.StartRedis("target")
	}
	node, err := r.lab.StartNode("target")
	if err != nil {
		return nil, err
	}
	return node.Server, nil
}

func (m *mirroring) stall(leader, standby *harness.Server) error {
	if err := standby.Freeze(); err != nil {
		return err
	}
	_, memory, err := m.underLoad(leader, func(loaded func() bool) error {
		for loaded() {
			time.Sleep(10 * time.Millisecond)
		}
		if err := standby.Thaw(); err != nil {
			return err
		}
		lag, err := m.lag()
		m.record("catching up", float64(lag.Milliseconds()))
		return err
	})
	m.record("slow memory", memory)
	return err
}

// underLoad keeps the load going until watch has returned, and returns its rate and the mirror's
// highest memory in MiB. The function that watch is given holds for the first mirroredPhase.
func (m *mirroring) underLoad(leader *harness.Server, watch func(func() bool) error) (rate, memory float64, err error) {
	var watching atomic.Bool
	watching.Store(true)
	watched, end := make(chan error, 1), time.Now().Add(time.Duration(float64(mirroredPhase)*min(m.scale, 1)))
	go func() {
		defer watching.Store(false)
		watched <- watch(func() bool { return time.Now().Before(end) })
	}()
	peak := make(chan int64, 1)
	go func() {
		var most int64
		for ; watching.Load(); time.Sleep(20 * time.Millisecond) {
			bytes, _ := m.process.AnonymousMemory() // a mirror that has ended fails the trial
			most = max(most, bytes)
		}
		peak <- most
	}()
	load := mirroredLoad(mirroredPhase)
	load.prolonged = watching.Load
	result, err := m.drive(load, leader)
	return result.perSecond, float64(<-peak) / (1 << 20), errors.Join(err, <-watched)
}

// lag writes a key, and times its arrival from before the write.
func (m *mirroring) lag() (time.Duration, error) {
	start := time.Now()
	mark := strconv.FormatInt(start.UnixNano(), 10)
	if err := m.from.Set(m.ctx, "mark", mark, 0).Err(); err != nil {
		return 0, err
	}
	for m.to.Get(m.ctx, "mark").Val() != mark {
		if time.Since(start) > harness.Patience || !m.process.Running() || m.ctx.Err() != nil {
			return 0, errors.New("a write has not reached the target")
		}
		time.Sleep(5 * time.Millisecond)
	}
	return time.Since(start), nil
}
