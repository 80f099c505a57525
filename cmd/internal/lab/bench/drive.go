package bench

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/resp"
)

// A drive is a load that redis-benchmark cannot make. Each connection sends a
// pipeline, reads its replies, and sends the next.
type drive struct {
	clients  int
	duration time.Duration
	// pipelines is called once for each connection.
	pipelines func(random *rand.Rand) pipeline
	// prolonged, if set, keeps the load going past its duration.
	prolonged func() bool
}

// A pipeline writes commands and returns how many, and how many of them are
// the work that is being counted.
type pipeline func(out *resp.Writer) (commands, work int)

type driven struct {
	perSecond    float64
	p99, slowest time.Duration // of a whole pipeline
}

// drive spreads the connections over the servers. An error reply ends it.
func (r *run) drive(d drive, servers ...*harness.Server) (driven, error) {
	work, latencies := make([]int, d.clients), make([][]time.Duration, d.clients)
	start := time.Now()
	end := start.Add(time.Duration(float64(d.duration) * min(r.scale, 1)))
	group, ctx := errgroup.WithContext(r.ctx)
	for i := range d.clients {
		group.Go(func() error {
			conn, err := net.Dial("tcp", servers[i%len(servers)].Addr)
			if err != nil {
				return err
			}
			defer func() { _ = conn.Close() }()
			err = conn.SetDeadline(end.Add(harness.Patience))
			in, next := bufio.NewReader(conn), d.pipelines(rand.New(rand.NewPCG(uint64(i), 0)))
			var out resp.Writer
			for err == nil && ctx.Err() == nil &&
				(work[i] == 0 || time.Now().Before(end) || d.prolonged != nil && d.prolonged()) {
				out.Truncate(0)
				commands, counted := next(&out)
				sent := time.Now()
				if sent.After(end) {
					_ = conn.SetDeadline(sent.Add(harness.Patience)) // the write reports a closed connection
				}
				_, err = conn.Write(out.Buf)
				if err == nil {
					err = skipReplies(in, commands)
				}
				work[i], latencies[i] = work[i]+counted, append(latencies[i], time.Since(sent))
			}
			return err
		})
	}
	if err := group.Wait(); err != nil || r.ctx.Err() != nil {
		return driven{}, err
	}
	elapsed, total, all := time.Since(start), 0, slices.Concat(latencies...)
	for _, n := range work {
		total += n
	}
	slices.Sort(all)
	return driven{float64(total) / elapsed.Seconds(), all[len(all)*99/100], all[len(all)-1]}, nil
}

func skipReplies(in *bufio.Reader, n int) error {
	for ; n > 0; n-- {
		line, err := in.ReadSlice('\n')
		if err != nil {
			return err
		}
		size, _ := resp.ParseInt(line[1 : len(line)-2])
		switch {
		case line[0] == '-':
			return fmt.Errorf("the server replied %q", line)
		case line[0] == '*':
			n += int(size)
		case line[0] == '$' && size >= 0:
			if _, err := in.Discard(int(size) + 2); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) throughput(figure string, d drive, servers ...*harness.Server) error {
	result, err := r.drive(d, servers...)
	r.record(figure, result.perSecond)
	return err
}

const smallValue = "0123456789abcdef0123456789abcdef"

// keyCommand writes a command on one of the keys that fill makes.
func keyCommand(out *resp.Writer, name string, key uint64, rest ...string) {
	var scratch [32]byte
	digits := strconv.AppendUint(scratch[:0], 1e15+key, 10)
	copy(digits, "key:")
	out.Array(2 + len(rest))
	out.BulkString(name)
	out.Bulk(digits)
	for _, arg := range rest {
		out.BulkString(arg)
	}
}

// sets makes pipelines of SETs, each ended by the given command, if any.
func sets(depth int, last ...string) drive {
	return drive{clients: 50, duration: 2 * time.Second, pipelines: func(random *rand.Rand) pipeline {
		return func(out *resp.Writer) (int, int) {
			for range depth {
				keyCommand(out, "SET", random.Uint64N(100_000), smallValue)
			}
			if len(last) == 0 {
				return depth, depth
			}
			out.Strings(last...)
			return depth + 1, depth
		}
	}}
}

// mixture makes pipelines of 1 to 32 commands, a share of them SETs with a TTL.
func mixture(duration time.Duration, setsInTen int, keys func(*rand.Rand) func() uint64) drive {
	return drive{clients: 50, duration: duration, pipelines: func(random *rand.Rand) pipeline {
		key := keys(random)
		return func(out *resp.Writer) (int, int) {
			depth := 1 + random.IntN(32)
			for range depth {
				if random.IntN(10) < setsInTen {
					keyCommand(out, "SET", key(), smallValue, "EX", "3600")
				} else {
					keyCommand(out, "GET", key())
				}
			}
			return depth, depth
		}
	}}
}
