package observe

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/session"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

func (n *Node) infoLatencyStats(r *report) {
	percentiles := strings.Fields(string(n.Replica.Settings().Percentiles))
	n.Sessions.EachCommand(func(name string, c *stats.Command) {
		counts := c.Times.Counts()
		var parts []string
		for _, text := range percentiles {
			p, _ := strconv.ParseFloat(text, 64) // the setting has checked it
			parts = append(parts, fmt.Sprintf("p%s=%.3f", text, counts.Quantile(p/100).Seconds()*1e6))
		}
		if counts.Total > 0 && parts != nil {
			r.text("latency_percentiles_usec_"+name, strings.Join(parts, ","))
		}
	})
}

// latencyHistogram gives each command's time of execution. A batch waits for the other nodes as one,
// so the time from arrival to reply is given for two classes, read and write.
func (n *Node) latencyHistogram(c *session.Session, args [][]byte) error {
	var fields []reply.Pair
	add := func(name string, h *stats.Histogram) {
		container, _, _ := strings.Cut(name, "|")
		names := func(arg []byte) bool { return resp.Is(arg, name) || resp.Is(arg, container) }
		counts := h.Counts()
		if counts.Total > 0 && (len(args) == 2 || slices.ContainsFunc(args[2:], names)) {
			fields = append(fields, reply.Field(name, reply.Map(reply.Field("calls", reply.Number(counts.Total)),
				reply.Field("histogram_usec", cumulative(&counts)))))
		}
	}
	add("read", &n.Sessions.Counters.ReadLatency)
	add("write", &n.Sessions.Counters.WriteLatency)
	n.Sessions.EachCommand(func(name string, c *stats.Command) { add(name, &c.Times) })
	reply.WriteMap(c.Reply(), fields...)
	return nil
}

func cumulative(counts *stats.Counts) reply.Value {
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
