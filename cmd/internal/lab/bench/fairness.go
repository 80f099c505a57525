package bench

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// A worstCase is what one client sends again and again, as one pipeline.
type worstCase struct {
	name     string
	commands [][]string
}

func worstCases() []worstCase {
	const spin, depth = "while true do end", 80
	const writeForEver = "while true do redis.call('INCR', 'greedy') end"
	eval, evalRO := []string{"EVAL", spin, "0"}, []string{"EVAL_RO", spin, "0"}
	keys, set := []string{"KEYS", "nomatch*"}, []string{"SET", "greedy", "v"}
	repeat := func(commands ...[]string) [][]string { return slices.Repeat(commands, depth) }
	transaction := slices.Concat([][]string{{"MULTI"}}, repeat(eval), [][]string{{"EXEC"}})
	return []worstCase{
		{"a loop of endless scripts", [][]string{eval}},
		{"a loop of endless scripts that write", [][]string{{"EVAL", writeForEver, "0"}}},
		{"a pipeline of endless scripts", repeat(eval)},
		{"a pipeline of endless read-only scripts", repeat(evalRO)},
		{"a transaction of endless scripts", transaction},
		{"a pipeline of KEYS", repeat(keys)},
		{"a pipeline of KEYS among SETs", repeat(set, keys)},
	}
}

func init() {
	s := suite{
		name: "fairness",
		about: "The longest wait of a SET through a follower, while one client of the leader does its worst " +
			"for 10 s over 1M keys. Any election fails the run.",
	}
	for _, w := range worstCases() {
		s.trials = append(s.trials, trial{w.name, w.measure})
		limit := target{atMost: 2000, absolute: true}
		s.rows = append(s.rows, row{"Longest SET beside " + w.name, "ms", w.name, "", limit})
	}
	register(s)
}

func (w worstCase) measure(r *run) error {
	nodes, err := r.startTrio()
	if err != nil {
		return err
	}
	leader, follower := nodes[0], nodes[1]
	if err := errors.Join(r.fill(leader, r.scaled(1_000_000)), r.scaleWorkLimits(leader.Client())); err != nil {
		return err
	}
	options := leader.Options()
	options.ReadTimeout, options.MaxRetries = -1, -1
	greedy, writer := r.lab.Client(options), follower.Client()
	// The other sections of INFO would wait for the script that is running.
	term := func() string { return harness.ParseInfo(writer.Info(r.ctx, "raft").Val())["raft_term"] }
	before := term()
	var longest time.Duration
	err = r.beside(func() error { return w.send(r, greedy) }, func() error {
		for end := time.Now().Add(time.Duration(r.scaled(10_000)) * time.Millisecond); time.Now().Before(end); {
			began := time.Now()
			if err := writer.Set(r.ctx, "bystander", "v", 0).Err(); err != nil {
				return errors.Join(err, greedy.Close())
			}
			longest = max(longest, time.Since(began))
		}
		return greedy.Close() // its pipeline may have minutes to go
	})
	r.record(w.name, millis(longest))
	if after := term(); err == nil && (after != before || after == "") {
		return fmt.Errorf("the load caused an election: term %q became %q", before, after)
	}
	return err
}

// scaleWorkLimits makes an endless script as much shorter as the rest of the run. At scale 1 it changes nothing.
func (r *run) scaleWorkLimits(client *redis.Client) error {
	limits, err := client.ConfigGet(r.ctx, "*-work-limit").Result()
	for name, value := range limits {
		limit, parseErr := strconv.Atoi(value)
		err = errors.Join(err, parseErr, client.ConfigSet(r.ctx, name, strconv.Itoa(r.scaled(limit))).Err())
	}
	return err
}

// send passes over the errors of the work limits, which are expected, and the closing of its client.
func (w worstCase) send(r *run, client *redis.Client) error {
	_, err := client.Pipelined(r.ctx, func(pipe redis.Pipeliner) error {
		for _, words := range w.commands {
			var args []any
			for _, word := range words {
				args = append(args, word)
			}
			pipe.Do(r.ctx, args...)
		}
		return nil
	})
	if err != nil && (strings.Contains(err.Error(), "-work-limit") || errors.Is(err, net.ErrClosed) ||
		errors.Is(err, redis.ErrClosed)) {
		return nil
	}
	return err
}
