package observe

import (
	"fmt"
	"math"
	"runtime/debug"
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/session"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

func (n *Node) diagnosticCommands() []session.Command {
	const admin = command.Admin | command.NoScript
	return []session.Command{
		{Name: "slowlog|get", Arity: -2, Flags: command.Admin, Traits: session.Early, Run: n.slowlogGet,
			Summary: "Returns this node's latest slow commands."},
		{Name: "slowlog|len", Arity: 2, Flags: command.Admin, Traits: session.Early, Run: n.slowlogLen,
			Summary: "Counts this node's slow commands."},
		{Name: "slowlog|reset", Arity: 2, Flags: command.Admin, Traits: session.Early, Run: n.slowlogReset,
			Summary: "Empties this node's slow log."},
		{Name: "latency|latest", Arity: 2, Flags: admin, Traits: session.Early, Run: n.latencyLatest,
			Summary: "Returns the latest and worst spike of each event."},
		{Name: "latency|history", Arity: 3, Flags: admin, Traits: session.Early, Run: n.latencyHistory,
			Summary: "Returns the spikes of an event."},
		{Name: "latency|reset", Arity: -2, Flags: admin, Traits: session.Early, Run: n.latencyReset,
			Summary: "Forgets spikes."},
		{Name: "latency|doctor", Arity: 2, Flags: admin, Traits: session.Early, Run: n.latencyDoctor,
			Summary: "Sums up this node's latency in words."},
		{Name: "latency|graph", Arity: 3, Flags: admin, Traits: session.Early, Run: n.latencyGraph,
			Summary: "Draws the spikes of an event."},
		{Name: "latency|histogram", Arity: -2, Flags: admin, Traits: session.Early, Run: n.latencyHistogram,
			Summary: "Returns each command's times, and those from arrival to reply."},
		{Name: "memory|stats", Arity: 2, Traits: session.Early, Run: n.memoryStats,
			Summary: "Reports this node's use of memory."},
		{Name: "memory|doctor", Arity: 2, Traits: session.Early, Run: n.memoryDoctor,
			Summary: "Sums up this node's use of memory in words."},
		{Name: "memory|malloc-stats", Arity: 2, Traits: session.Early, Run: n.memoryDoctor,
			Summary: "Is MEMORY DOCTOR."},
		{Name: "memory|purge", Arity: 2, Traits: session.Early | session.Waits, Run: memoryPurge,
			Summary: "Returns free memory to the system."},
	}
}

func (n *Node) slowlogGet(c *session.Session, args [][]byte) error {
	count := int64(10)
	if len(args) > 3 {
		return reply.SubcommandSyntax(args)
	} else if len(args) == 3 {
		var ok bool
		count, ok = resp.ParseInt(args[2])
		if !ok || count < -1 {
			return resp.Error("ERR count should be greater than or equal to -1")
		} else if count == -1 {
			count = math.MaxInt
		}
	}
	out, entries := c.Reply(), n.Sessions.Slowlog.Latest(int(count))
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

func (n *Node) slowlogLen(c *session.Session, _ [][]byte) error {
	c.Reply().Int(n.Sessions.Slowlog.Len())
	return nil
}

func (n *Node) slowlogReset(c *session.Session, _ [][]byte) error {
	n.Sessions.Slowlog.Reset()
	c.Reply().OK()
	return nil
}

func (n *Node) latencyLatest(c *session.Session, _ [][]byte) error {
	out, events := c.Reply(), n.Sessions.Latency.All()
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

func (n *Node) spikes(event []byte) stats.Spikes {
	for _, e := range n.Sessions.Latency.All() {
		if e.Event == string(event) {
			return e
		}
	}
	return stats.Spikes{}
}

func (n *Node) latencyHistory(c *session.Session, args [][]byte) error {
	out, history := c.Reply(), n.spikes(args[2]).History
	out.Array(len(history))
	for _, spike := range history {
		out.Array(2)
		out.Int64(spike.Unix)
		out.Int64(spike.Ms)
	}
	return nil
}

func (n *Node) latencyGraph(c *session.Session, args [][]byte) error {
	e := n.spikes(args[2])
	if e.History == nil {
		return resp.Errorf("ERR No samples available for event '%s'", args[2])
	}
	var graph strings.Builder
	for _, spike := range e.History {
		fmt.Fprintf(&graph, "%d %6d ms %s\n", spike.Unix, spike.Ms,
			strings.Repeat("#", int(1+49*spike.Ms/max(e.WorstMs, 1))))
	}
	c.Reply().Text(graph.String())
	return nil
}

func (n *Node) latencyReset(c *session.Session, args [][]byte) error {
	var events []string
	for _, arg := range args[2:] {
		events = append(events, string(arg))
	}
	c.Reply().Int(n.Sessions.Latency.Reset(events))
	return nil
}

func (n *Node) latencyDoctor(c *session.Session, _ [][]byte) error {
	commits := n.Replica.CommitLatency.Counts()
	report := fmt.Sprintf("Commits: %d, half within %v, 99%% within %v.\n", commits.Total, commits.Quantile(0.5),
		commits.Quantile(0.99))
	for _, e := range n.Sessions.Latency.All() {
		report += fmt.Sprintf("%s: spikes in %d seconds, the worst %d ms.\n", e.Event, len(e.History), e.WorstMs)
	}
	if n.Replica.Settings().LatencyMs == 0 {
		report += "Spikes are not recorded. Use CONFIG SET latency-monitor-threshold <milliseconds>.\n"
	}
	c.Reply().Text(report)
	return nil
}

func (n *Node) memoryStats(c *session.Session, _ [][]byte) error {
	used, keys, process := n.Replica.Count().UsedBytes, int64(0), stats.ReadProcess()
	for _, db := range n.Replica.Count().Databases {
		keys += int64(db.Keys)
	}
	reply.WriteMap(c.Reply(), reply.Field("peak.allocated", reply.Number(max(used, n.peakMemory.Load()))),
		reply.Field("total.allocated", reply.Number(used)), reply.Field("keys.count", reply.Number(keys)),
		reply.Field("keys.bytes-per-key", reply.Number(used/max(keys, 1))),
		reply.Field("dataset.bytes", reply.Number(used)),
		reply.Field("allocator.allocated", reply.Number(process.HeapBytes)),
		reply.Field("allocator.resident", reply.Number(process.ResidentBytes)))
	return nil
}

func (n *Node) memoryDoctor(c *session.Session, _ [][]byte) error {
	process := stats.ReadProcess()
	c.Reply().Text(fmt.Sprintf("The data counts as %s. "+
		"The process has %s of objects on its heap and holds %s of memory.\n",
		humanBytes(n.Replica.Count().UsedBytes), humanBytes(process.HeapBytes), humanBytes(process.ResidentBytes)))
	return nil
}

func memoryPurge(c *session.Session, _ [][]byte) error {
	debug.FreeOSMemory()
	c.Reply().OK()
	return nil
}
