package traffic

import (
	"math"
	"strings"
	"sync"
	"time"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/observe/sketch"
	"github.com/mayfly/mayfly/node/internal/observe/spell"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/session"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

const (
	mostHotKeys    = 64
	mostHotSeconds = 1_000_000
	lastSlot       = 16383
)

// hotKeys serves HOTKEYS, which has a tap of its own, since its user chooses when and how often to sample.
type hotKeys struct {
	sessions *session.Server
	tap      *session.Tap

	mu sync.Mutex
	// tracking is nil before the first START, and after RESET.
	tracking *tracking
}

type tracking struct {
	count, ratio, seconds int64
	// byNanos and byBytes are nil unless their metric was asked for.
	byNanos, byBytes *sketch.Table[int64]
	nanos, bytes     int64
	began            totals
	ended            *totals
	timer            *time.Timer
}

// totals are the node's own counters at one moment.
type totals struct {
	at      time.Time
	process stats.Process
	bytes   int64
}

// HotKeysCommands returns the subcommands of HOTKEYS, for a server that has not started.
func HotKeysCommands(sessions *session.Server) []session.Command {
	h := &hotKeys{sessions: sessions}
	h.tap = sessions.NewTap(h.take)
	declare := func(name string, arity int, run session.Handler, summary string) session.Command {
		locked := func(c *session.Session, args [][]byte) error {
			h.mu.Lock()
			defer h.mu.Unlock()
			return run(c, args)
		}
		return session.Command{Name: "hotkeys|" + name, Arity: arity, Flags: command.Admin | command.NoScript,
			Level: level.Two, Run: locked, Summary: summary}
	}
	return []session.Command{
		declare("start", -2, h.start, "Begins to track the keys that cost this node most time or traffic."),
		declare("stop", 2, h.stop, "Ends the tracking of hot keys, and keeps the result."),
		declare("get", 2, h.get, "Returns the hot keys that this node has tracked."),
		declare("reset", 2, h.reset, "Drops the result of tracking hot keys."),
	}
}

func (h *hotKeys) active() bool { return h.tracking != nil && h.tracking.ended == nil }

func (h *hotKeys) totals() totals {
	traffic := &h.sessions.Counters.Traffic
	return totals{time.Now(), stats.ReadProcess(), traffic.In.Load() + traffic.Out.Load()}
}

// take shares a command's cost evenly among its keys.
func (h *hotKeys) take(c session.Sample) {
	keys := keysOf(c)
	nanos, bytes := int64(c.Took), int64(requestBytes(c.Args)+c.Reply.To-c.Reply.From)
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.active() {
		return
	}
	t := h.tracking
	t.nanos += nanos * int64(c.Weight)
	t.bytes += bytes * int64(c.Weight)
	for _, key := range keys {
		if len(key) > nameBytes {
			key = spell.AppendCut(nil, key, nameBytes)
		}
		if t.byNanos != nil {
			*t.byNanos.At(key) += nanos / int64(len(keys))
		}
		if t.byBytes != nil {
			*t.byBytes.At(key) += bytes / int64(len(keys))
		}
	}
}

// parseTracking reads METRICS n [CPU] [NET] [COUNT k] [DURATION s] [SAMPLE ratio].
func parseTracking(args [][]byte) (*tracking, error) {
	if len(args) < 2 || !resp.Is(args[0], "metrics") {
		return nil, resp.Error("ERR METRICS parameter is required")
	}
	metrics, err := resp.IntBetween(args[1], 1, 2)
	if err != nil || int(metrics) > len(args)-2 {
		return nil, resp.Error("ERR METRICS count must be 1 or 2, and match the number of metrics")
	}
	t := &tracking{count: 10, ratio: 1}
	for _, name := range args[2 : 2+metrics] {
		table := sketch.New(rowsCounted, func(n *int64) float64 { return float64(*n) })
		switch {
		case resp.Is(name, "cpu") && t.byNanos == nil:
			t.byNanos = table
		case resp.Is(name, "net") && t.byBytes == nil:
			t.byBytes = table
		default:
			return nil, resp.Error("ERR METRICS takes CPU and NET, each at most once")
		}
	}
	options := map[string]struct {
		value *int64
		most  int64
	}{"COUNT": {&t.count, mostHotKeys}, "DURATION": {&t.seconds, mostHotSeconds}, "SAMPLE": {&t.ratio, math.MaxInt32}}
	for rest := args[2+metrics:]; len(rest) > 0; rest = rest[2:] {
		name := strings.ToUpper(string(rest[0]))
		option, known := options[name]
		switch {
		case name == "SLOTS":
			return nil, resp.Error("ERR SLOTS parameter cannot be used in non-cluster mode")
		case !known || len(rest) < 2:
			return nil, resp.ErrSyntax
		}
		*option.value, err = resp.IntBetween(rest[1], 1, option.most)
		if err != nil {
			return nil, resp.Errorf("ERR %s must be between 1 and %d", name, option.most)
		}
	}
	return t, nil
}

func (h *hotKeys) start(c *session.Session, args [][]byte) error {
	if h.active() {
		return resp.Error("ERR hotkey tracking session already in progress")
	}
	t, err := parseTracking(args[2:])
	if err != nil {
		return err
	}
	t.began, h.tracking = h.totals(), t
	if t.seconds > 0 {
		t.timer = time.AfterFunc(time.Duration(t.seconds)*time.Second, func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			if h.tracking == t && h.active() {
				h.end()
			}
		})
	}
	h.tap.SetEvery(uint32(t.ratio))
	c.Reply().OK()
	return nil
}

func (h *hotKeys) end() {
	h.tap.SetEvery(0)
	h.tracking.ended = new(h.totals())
	if h.tracking.timer != nil {
		h.tracking.timer.Stop()
	}
}

func (h *hotKeys) stop(c *session.Session, _ [][]byte) error {
	if !h.active() {
		c.Reply().Null()
		return nil
	}
	h.end()
	c.Reply().OK()
	return nil
}

func (h *hotKeys) reset(c *session.Session, _ [][]byte) error {
	if h.active() {
		return resp.Error("ERR hotkey tracking session in progress, stop tracking first")
	}
	h.tracking = nil
	c.Reply().OK()
	return nil
}

func (h *hotKeys) get(c *session.Session, _ [][]byte) error {
	t := h.tracking
	if t == nil {
		c.Reply().Null()
		return nil
	}
	active, end := int64(0), t.ended
	if end == nil {
		active, end = 1, new(h.totals())
	}
	number := func(name string, n int64) reply.Pair { return reply.Field(name, reply.Number(n)) }
	fields := []reply.Pair{
		number("tracking-active", active), number("sample-ratio", t.ratio), reply.Field("selected-slots", allSlots),
		number("all-commands-all-slots-us", t.nanos/1000), number("net-bytes-all-commands-all-slots", t.bytes),
		number("collection-start-time-unix-ms", t.began.at.UnixMilli()),
		number("collection-duration-ms", end.at.Sub(t.began.at).Milliseconds()),
	}
	if t.byNanos != nil {
		fields = append(fields,
			number("total-cpu-time-user-ms", (end.process.UserCPU-t.began.process.UserCPU).Milliseconds()),
			number("total-cpu-time-sys-ms", (end.process.SystemCPU-t.began.process.SystemCPU).Milliseconds()))
	}
	if t.byBytes != nil {
		fields = append(fields, number("total-net-bytes", max(end.bytes-t.began.bytes, 0)))
	}
	if t.byNanos != nil {
		fields = append(fields, reply.Field("by-cpu-time-us", t.ranking(t.byNanos, 1000)))
	}
	if t.byBytes != nil {
		fields = append(fields, reply.Field("by-net-bytes", t.ranking(t.byBytes, 1)))
	}
	c.Reply().Array(1)
	reply.WriteMap(c.Reply(), fields...)
	return nil
}

func allSlots(out *resp.Writer) {
	out.Array(1)
	out.Array(2)
	out.Int(0)
	out.Int(lastSlot)
}

// ranking lists keys and their amounts in turn.
func (t *tracking) ranking(table *sketch.Table[int64], unit int64) reply.Value {
	return func(out *resp.Writer) {
		rows := table.Heaviest(int(t.count))
		out.Array(2 * len(rows))
		for _, row := range rows {
			out.BulkString(row.Name)
			out.Int64(*row.Value / unit)
		}
	}
}
