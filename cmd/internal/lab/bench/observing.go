package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/resp"
)

const (
	surveyedKeys, loadedKeys = 10_000_000, 200_000
	observingTurns           = 5

	surveyPause, slowestSurveyed = "longest hold of the lock", "slowest SET during the survey"
	observingMemory, historyDisk = "memory for observing", "disk for history"
)

func init() {
	register(suite{
		name: "observing",
		about: "What the dashboard costs a single node that does not sync. First one surveys 10M keys. " +
			"Then one with a full week of history and an open page takes turns with one that has " +
			"`--no-key-sampling`, under pipelines of 1 to 32 from 50 clients. " +
			"A round has five turns and takes about a minute, so `--rounds 1` will do.",
		trials: []trial{{"Mayfly", measureObserving}},
		rows: []row{
			{"GET, observed against not", "ops/s", "observed get", "unobserved get", target{atLeast: 0.97}},
			{"SET, observed against not", "ops/s", "observed set", "unobserved set", target{atLeast: 0.97}},
			{"More anonymous memory, after MEMORY PURGE", "MiB", observingMemory, "",
				target{atMost: 16, absolute: true}},
			{"The history's files at their fullest", "MiB", historyDisk, "", target{atMost: 50, absolute: true}},
			{"Longest that the survey of 10M keys held writes up", "ms", surveyPause, "",
				target{atMost: 10, absolute: true}},
			{"Slowest SET of one client meanwhile, for any reason", "ms", slowestSurveyed, "", target{}},
		},
	})
}

func (r *run) observedNode(name string, flags ...string) (*harness.Node, error) {
	const never = "1099511627776"
	return r.lab.Node(name, append(flags, "--fsync", "never", "--snapshot-bytes", never)...)
}

func measureObserving(r *run) error {
	large, largeErr := r.observedNode("large")
	observed, observedErr := r.observedNode("observed")
	unobserved, unobservedErr := r.observedNode("unobserved", "--no-key-sampling")
	if err := errors.Join(largeErr, observedErr, unobservedErr); err != nil {
		return err
	}
	if err := r.survey(large); err != nil {
		return err
	}
	large.Kill()
	if err := r.fillHistory(large, observed); err != nil {
		return err
	}
	return r.takeTurns(observed, unobserved)
}

var pauseMetric = regexp.MustCompile(`\nmayfly_key_survey_longest_pause_seconds (\S+)`)

func (r *run) survey(n *harness.Node) error {
	if err := errors.Join(n.Start(), n.WaitReady()); err != nil {
		return err
	}
	const perCommand, prefixes = 100, 100
	err := r.writeEach(n.Server, max(r.scaled(surveyedKeys)/perCommand, 1), func(pipe redis.Pipeliner, i int) {
		var pairs []string
		for j := range perCommand {
			pairs = append(pairs, fmt.Sprintf("service%d:session:%d", j%prefixes, i), smallValue)
		}
		pipe.MSet(r.ctx, pairs)
	})
	if err != nil {
		return err
	}
	patience := time.Now().Add(harness.Patience)
	result, err := r.drive(drive{clients: 1, duration: 8 * time.Second,
		pipelines: func(random *rand.Rand) pipeline {
			return func(out *resp.Writer) (int, int) {
				keyCommand(out, "SET", random.Uint64N(1000), smallValue)
				return 1, 1
			}
		},
		prolonged: func() bool { // fillHistory needs a line with prefixes
			line, _ := longestLine(n, "prefixes-hour")
			return !strings.Contains(line, "service") && time.Now().Before(patience)
		}}, n.Server)
	if err != nil {
		return err
	}
	r.record(slowestSurveyed, result.slowest.Seconds()*1000)
	metrics, err := n.Get("/metrics")
	match := pauseMetric.FindStringSubmatch(metrics)
	if match == nil {
		return errors.Join(err, errors.New("the node has surveyed no keys"))
	}
	seconds, err := strconv.ParseFloat(match[1], 64)
	r.record(surveyPause, seconds*1000)
	return err
}

func longestLine(n *harness.Node, series string) (longest string, err error) {
	text, err := os.ReadFile(filepath.Join(n.Dir, "history", series+".jsonl"))
	for line := range strings.Lines(string(text)) {
		if len(line) > len(longest) && strings.HasSuffix(line, "\n") {
			longest = line
		}
	}
	return longest, err
}

// fullHistory has, for each series, one with lines of its kind, how many a file holds, and the time between them.
var fullHistory = map[string]struct {
	like  string
	lines int
	every time.Duration
}{
	"steps":         {"steps", 1800, 2 * time.Second},
	"minutes":       {"steps", 10080, time.Minute},
	"events":        {"events", 2000, 5 * time.Minute},
	"saves":         {"events", 2000, 5 * time.Minute},
	"prefixes-hour": {"prefixes-hour", 360, 10 * time.Second},
	"prefixes-week": {"prefixes-hour", 672, 15 * time.Minute},
}

// fillHistory gives a node the files of one that has run for weeks, by repeating the longest lines that another wrote.
func (r *run) fillHistory(from, to *harness.Node) error {
	dir, size := filepath.Join(to.Dir, "history"), 0
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for name, series := range fullHistory {
		line, err := longestLine(from, series.like)
		_, rest, _ := strings.Cut(line, ",") // the time comes first
		at := time.Now().Add(-2 * time.Duration(series.lines) * series.every)
		for _, ending := range []string{".old.jsonl", ".jsonl"} {
			var text []byte
			for range series.lines {
				text, at = fmt.Appendf(text, `{"at_ms":%d,%s`, at.UnixMilli(), rest), at.Add(series.every)
			}
			size += len(text)
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, name+ending), text, 0o600))
		}
		if err != nil {
			return err
		}
	}
	r.record(historyDisk, float64(size)/(1<<20))
	return nil
}

// takeTurns keeps each node frozen during the other's turn, so that its work in the background counts against itself.
func (r *run) takeTurns(observed, unobserved *harness.Node) error {
	nodes, keys := []*harness.Node{observed, unobserved}, r.scaled(loadedKeys)
	for _, n := range nodes {
		if err := errors.Join(n.Start(), n.WaitReady(), r.fill(n.Server, keys), n.Freeze()); err != nil {
			return err
		}
	}
	uniform := func(random *rand.Rand) func() uint64 { return func() uint64 { return random.Uint64N(uint64(keys)) } }
	for turn := range 2 * observingTurns {
		n := nodes[(turn+turn/2)%2] // each goes first as often as the other
		if err := n.Thaw(); err != nil {
			return err
		}
		var page errgroup.Group
		if n == observed {
			page.Go(func() error { return getEach(n, "/api/v1/overview", "/api/v1/hot", "/metrics") })
		}
		err := errors.Join(r.throughput(n.Name+" get", mixture(time.Second, 0, uniform), n.Server),
			r.throughput(n.Name+" set", mixture(time.Second, 10, uniform), n.Server), page.Wait(), n.Freeze())
		if err != nil {
			return err
		}
	}
	var memory [2]int64
	for i, n := range nodes {
		err := errors.Join(n.Thaw(), n.Client().Do(r.ctx, "MEMORY", "PURGE").Err())
		if err == nil {
			memory[i], err = n.AnonymousMemory()
		}
		if err != nil {
			return err
		}
	}
	r.record(observingMemory, float64(memory[0]-memory[1])/(1<<20))
	return nil
}

func getEach(n *harness.Node, paths ...string) (err error) {
	for _, path := range paths {
		_, failure := n.Get(path)
		err = errors.Join(err, failure)
	}
	return err
}
