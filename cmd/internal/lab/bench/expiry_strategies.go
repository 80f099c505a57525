package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// The figures of a strategy are its name and one of these.
const (
	removedShare = ", removed"
	medianLag    = ", median lag"
	highLag      = ", p99 lag"
	deadMemory   = ", dead memory"
	cpuShare     = ", CPU"
)

var strategies = []string{"deadline", "sample", "lazy"}

// trickleTargets are for the default strategy, by figure.
var trickleTargets = map[string]target{
	"deadline" + highLag:  {atMost: 15, absolute: true},
	"deadline" + cpuShare: {atMost: 15, absolute: true},
}

func init() {
	s := suite{
		name: "strategies",
		about: "20,000 keys due over 3 s among 40,000 that are not, watched for 6 s " +
			"while 1,000 reads a second pick among them. " +
			"A key that stays counts as removed at the end. CPU is that of all three servers. " + plotVariable +
			"=FILE.svg draws a plot.",
	}
	for _, name := range strategies {
		s.trials = append(s.trials, trial{name, func(r *run) error {
			servers, err := r.startTrio(append([]string{"--expire-strategy", name}, expiredEvents...)...)
			if err != nil {
				return err
			}
			return r.compareStrategy(name, servers[1], servers)
		}})
		for _, m := range []struct{ work, unit, figure string }{
			{"keys removed", "%", removedShare},
			{"median lag", "ms", medianLag},
			{"p99 lag", "ms", highLag},
			{"most dead keys and values held", "KiB", deadMemory},
			{"CPU", "% of a core", cpuShare},
		} {
			s.rows = append(s.rows, row{
				"`" + name + "`: " + m.work, m.unit, name + m.figure, "Redis" + m.figure, trickleTargets[name+m.figure],
			})
		}
	}
	s.trials = append(s.trials, trial{"Redis", func(r *run) error {
		servers, err := r.lab.StartReplicatedRedis(expiredEvents...)
		if err != nil {
			return err
		}
		if err := r.compareStrategy("Redis", servers[0], servers); err != nil {
			return err
		}
		return r.savePlot(slices.Concat(strategies, []string{"Redis"}))
	}})
	register(s)
}

func (r *run) compareStrategy(name string, s *harness.Server, all []*harness.Server) error {
	if err := r.fill(all[0], r.scaled(40_000)); err != nil {
		return err
	}
	var cpu float64
	w, err := r.watch(s, r.scaled(20_000), func(w *watched) error {
		before, err := cpuSeconds(all)
		if err != nil {
			return err
		}
		const gap, keysPerRead = 10 * time.Millisecond, 10
		client, random := s.Client(), rand.New(rand.NewPCG(1, 2))
		for t := gap; t <= watchSpan; t += gap {
			keys := make([]string, keysPerRead)
			for i := range keys {
				keys[i] = fmt.Sprintf(doomedFormat, random.IntN(len(w.heard)))
			}
			if err := client.MGet(r.ctx, keys...).Err(); err != nil {
				return err
			}
			if err := sleepUntil(r.ctx, w.start.Add(t)); err != nil {
				return err
			}
		}
		after, err := cpuSeconds(all)
		cpu = 100 * (after - before) / time.Since(w.start).Seconds()
		return err
	})
	if err != nil {
		return err
	}
	peak := 0
	for point := range plotPoints + 1 {
		dead := w.deadAt(watchSpan * time.Duration(point) / plotPoints)
		peak = max(peak, dead)
		r.figures[curvePoint(name, point)] = append(r.figures[curvePoint(name, point)], float64(dead))
	}
	r.record(name+removedShare, w.percentOnce())
	r.record(name+medianLag, millis(w.lag(0.5)))
	r.record(name+highLag, millis(w.lag(0.99)))
	r.record(name+deadMemory, float64(peak*doomedBytes)/1024)
	r.record(name+cpuShare, cpu)
	return nil
}

func cpuSeconds(servers []*harness.Server) (total float64, err error) {
	for _, s := range servers {
		info, err := s.Info()
		if err != nil {
			return 0, err
		}
		for _, field := range []string{"used_cpu_sys", "used_cpu_user"} {
			seconds, err := strconv.ParseFloat(info[field], 64)
			if err != nil {
				return 0, fmt.Errorf("INFO field %s: %w", field, err)
			}
			total += seconds
		}
	}
	return total, nil
}
