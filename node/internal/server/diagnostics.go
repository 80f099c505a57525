package server

import (
	"fmt"
	"math"
	"runtime/debug"
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/stats"
)

func diagnosticCommands() []local {
	const admin = command.Admin | command.NoScript
	return []local{
		{"monitor", 1, admin | command.NoMulti, 0, startMonitor, "Shows the commands of this node's clients as they arrive."},
		{"slowlog|get", -2, command.Admin, early, slowlogGet, "Returns this node's latest slow commands."},
		{"slowlog|len", 2, command.Admin, early, slowlogLen, "Counts this node's slow commands."},
		{"slowlog|reset", 2, command.Admin, early, slowlogReset, "Empties this node's slow log."},
		{"latency|latest", 2, admin, early, latencyLatest, "Returns the latest and worst spike of each event."},
		{"latency|history", 3, admin, early, latencyHistory, "Returns the spikes of an event."},
		{"latency|reset", -2, admin, early, latencyReset, "Forgets spikes."},
		{"latency|doctor", 2, admin, early, latencyDoctor, "Sums up this node's latency in words."},
		{"latency|graph", 3, admin, early, latencyGraph, "Draws the spikes of an event."},
		{"latency|histogram", -2, admin, early, latencyHistogram, "Returns latency from arrival to reply, for reads and for writes."},
		{"memory|stats", 2, 0, early, memoryStats, "Reports this node's use of memory."},
		{"memory|doctor", 2, 0, early, memoryDoctor, "Sums up this node's use of memory in words."},
		{"memory|malloc-stats", 2, 0, early, memoryDoctor, "Is MEMORY DOCTOR."},
		{"memory|purge", 2, 0, early | waits, memoryPurge, "Returns free memory to the system."},
	}
}

func slowlogGet(c *session, args [][]byte) error {
	count := int64(10)
	if len(args) > 3 {
		return subcommandSyntax(args)
	} else if len(args) == 3 {
		var ok bool
		count, ok = resp.ParseInt(args[2])
		if !ok || count < -1 {
			return resp.Error("ERR count should be greater than or equal to -1")
		} else if count == -1 {
			count = math.MaxInt
		}
	}
	out, entries := c.reply(), c.srv.Slowlog.Latest(int(count))
	out.Array(len(entries))
	for _, e := range entries {
		out.Array(6)
		out.Int64(e.ID)
		out.Int64(e.At.Unix())
		out.Int64(e.Took.Microseconds())
		out.Strings(e.Args...)
		out.BulkString(e.Addr)
		out.BulkString(e.Client)
	}
	return nil
}

func slowlogLen(c *session, _ [][]byte) error {
	c.reply().Int(c.srv.Slowlog.Len())
	return nil
}

func slowlogReset(c *session, _ [][]byte) error {
	c.srv.Slowlog.Reset()
	c.reply().OK()
	return nil
}

func latencyLatest(c *session, _ [][]byte) error {
	out, events := c.reply(), c.srv.latency.All()
	out.Array(len(events))
	for _, e := range events {
		latest := e.History[len(e.History)-1]
		out.Array(4)
		out.BulkString(e.Event)
		out.Int64(latest.Unix)
		out.Int64(latest.Ms)
		out.Int64(e.WorstMs)
	}
	return nil
}

func (s *Server) spikes(event []byte) stats.Spikes {
	for _, e := range s.latency.All() {
		if e.Event == string(event) {
			return e
		}
	}
	return stats.Spikes{}
}

func latencyHistory(c *session, args [][]byte) error {
	out, history := c.reply(), c.srv.spikes(args[2]).History
	out.Array(len(history))
	for _, spike := range history {
		out.Array(2)
		out.Int64(spike.Unix)
		out.Int64(spike.Ms)
	}
	return nil
}

func latencyGraph(c *session, args [][]byte) error {
	e := c.srv.spikes(args[2])
	if e.History == nil {
		return resp.Errorf("ERR No samples available for event '%s'", args[2])
	}
	var graph strings.Builder
	for _, spike := range e.History {
		fmt.Fprintf(&graph, "%d %6d ms %s\n", spike.Unix, spike.Ms, strings.Repeat("#", int(1+49*spike.Ms/max(e.WorstMs, 1))))
	}
	c.reply().Text(graph.String())
	return nil
}

func latencyReset(c *session, args [][]byte) error {
	var events []string
	for _, arg := range args[2:] {
		events = append(events, string(arg))
	}
	c.reply().Int(c.srv.latency.Reset(events))
	return nil
}

func latencyDoctor(c *session, _ [][]byte) error {
	commits := c.srv.Counters.CommitLatency.Counts()
	report := fmt.Sprintf("Commits: %d, half within %v, 99%% within %v.\n", commits.Total, commits.Quantile(0.5), commits.Quantile(0.99))
	for _, e := range c.srv.latency.All() {
		report += fmt.Sprintf("%s: spikes in %d seconds, the worst %d ms.\n", e.Event, len(e.History), e.WorstMs)
	}
	if c.srv.Settings().LatencyMs == 0 {
		report += "Spikes are not recorded. Use CONFIG SET latency-monitor-threshold <milliseconds>.\n"
	}
	c.reply().Text(report)
	return nil
}

// latencyHistogram reports two classes in place of single commands: a batch
// waits as one, so a command has no latency of its own.
func latencyHistogram(c *session, args [][]byte) error {
	var fields []field
	add := func(name string, h *stats.Histogram) {
		counts, wanted := h.Counts(), len(args) == 2
		for _, arg := range args[2:] {
			wanted = wanted || resp.Is(arg, name)
		}
		if wanted && counts.Total > 0 {
			fields = append(fields, field{name, nested(field{"calls", number(counts.Total)}, field{"histogram_usec", cumulative(&counts)})})
		}
	}
	add("read", &c.srv.Counters.ReadLatency)
	add("write", &c.srv.Counters.WriteLatency)
	writeFields(c.reply(), fields...)
	return nil
}

func cumulative(counts *stats.Counts) value {
	return func(out *resp.Writer) {
		start, pairs, seen := out.Len(), 0, int64(0)
		for bucket, n := range counts.Buckets {
			seen += n
			if n > 0 {
				out.Int64(stats.UpperBound(bucket).Microseconds())
				out.Int64(seen)
				pairs++
			}
		}
		out.Insert(start, func() { out.Map(pairs) })
	}
}

func memoryStats(c *session, _ [][]byte) error {
	used, keys, process := c.srv.UsedMemory(), int64(0), stats.ReadProcess()
	for _, db := range c.srv.Databases() {
		keys += int64(db.Keys)
	}
	writeFields(c.reply(), field{"peak.allocated", number(max(used, c.srv.Counters.peakMemory.Load()))},
		field{"total.allocated", number(used)}, field{"keys.count", number(keys)},
		field{"keys.bytes-per-key", number(used / max(keys, 1))}, field{"dataset.bytes", number(used)},
		field{"allocator.allocated", number(process.HeapBytes)}, field{"allocator.resident", number(process.ResidentBytes)})
	return nil
}

func memoryDoctor(c *session, _ [][]byte) error {
	process := stats.ReadProcess()
	c.reply().Text(fmt.Sprintf("The data counts as %s. The process has %s of objects on its heap and holds %s of memory.\n",
		humanBytes(c.srv.UsedMemory()), humanBytes(process.HeapBytes), humanBytes(process.ResidentBytes)))
	return nil
}

func memoryPurge(c *session, _ [][]byte) error {
	debug.FreeOSMemory()
	c.reply().OK()
	return nil
}
