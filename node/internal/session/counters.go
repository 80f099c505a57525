package session

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/wire"
)

// maxErrorCodes bounds the error counters, since a script can make up codes.
const maxErrorCodes = 128

// ownErrorCodes are counted even past that bound, so that made-up ones cannot hide them.
var ownErrorCodes = strings.Fields(`BUSYGROUP BUSYKEY CLUSTERDOWN CROSSSLOT EXECABORT INVALIDOBJ LOADING MOVED
	NOAUTH NOGROUP NOMASTERLINK NOPERM NOPROTO NOSCRIPT NOTBUSY OOM UNBLOCKED WRONGPASS WRONGTYPE`)

// errorCodeBytes is how much of an error is searched for its code.
const errorCodeBytes = 32

// Counters are what a server has done.
type Counters struct {
	Traffic               wire.Traffic
	Connections, Rejected atomic.Int64
	// CrossSlot counts the commands and transactions that a sharded database refuses, or would.
	CrossSlot atomic.Int64
	// ReadLatency and WriteLatency run from a command's arrival to its reply.
	// They are never reset.
	ReadLatency, WriteLatency stats.Histogram

	commands []stats.Command // by row

	mu     sync.Mutex
	errors map[string]int64
}

// EachCommand calls fn for each command that has been used, in the table's order.
func (s *Server) EachCommand(fn func(name string, c *stats.Command)) {
	for id, row := range s.table.Rows() {
		if c := &s.Counters.commands[id]; c.Calls.Load() > 0 || c.Rejected.Load() > 0 {
			fn(row.Name, c)
		}
	}
}

// Commands counts the commands that have run.
func (s *Server) Commands() (total int64) {
	s.EachCommand(func(_ string, c *stats.Command) { total += c.Calls.Load() })
	return total
}

// Calls counts the runs of one command.
func (s *Server) Calls(name string) int64 {
	return s.Counters.commands[s.table.Named([]byte(name)).ID].Calls.Load()
}

// countError takes an error's text, without the protocol's minus sign.
func (c *Counters) countError(text []byte) {
	code := []byte("ERR")
	end := bytes.IndexAny(text[:min(len(text), errorCodeBytes)], " \r")
	if end > 0 && !bytes.ContainsFunc(text[:end], func(r rune) bool { return r < 'A' || r > 'Z' }) {
		code = text[:end]
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.errors == nil {
		c.errors = map[string]int64{}
	}
	_, known := c.errors[string(code)]
	if !known && len(c.errors) >= maxErrorCodes && !slices.Contains(ownErrorCodes, string(code)) {
		code = []byte("ERR")
	}
	c.errors[string(code)]++
}

// Errors counts the error replies by code.
func (c *Counters) Errors() map[string]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.errors)
}

// Reset zeroes all but the histograms.
func (c *Counters) Reset() {
	for i := range c.commands {
		c.commands[i].Reset()
	}
	stats.Reset(&c.Connections, &c.Rejected, &c.Traffic.In, &c.Traffic.Out, &c.Traffic.Reads, &c.Traffic.Writes,
		&c.Traffic.CutOff, &c.Traffic.Flooded, &c.CrossSlot)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.errors = nil
}

// tally adds up a run of one command, so that a pipeline touches the shared
// counters once and not for each command.
type tally struct {
	row          *Row
	calls, nanos int64
	// quick has the first buckets of the histogram, where nearly all calls fall.
	quick [4]int64
}

// ran records a command that has run.
func (c *Session) ran(r *Row, args [][]byte, took time.Duration, failed bool) {
	if r != c.tally.row {
		c.publishTally()
		c.tally.row = r
	}
	c.tally.calls++
	c.tally.nanos += int64(took)
	if failed {
		c.srv.Counters.commands[r.ID].Failed.Add(1)
	}
	settings := c.srv.backend.Settings()
	switch bucket := stats.Bucket(took); {
	case !settings.LatencyTracking:
	case bucket < len(c.tally.quick):
		c.tally.quick[bucket]++
	default:
		c.srv.Counters.commands[r.ID].Times.Add(bucket, 1)
	}
	if isSlow(took, settings) {
		c.logSlow(r, args, took, settings)
	}
	if settings.LatencyMs > 0 && took.Milliseconds() >= int64(settings.LatencyMs) {
		c.srv.Latency.Add("command", time.Now(), took)
	}
}

func isSlow(took time.Duration, settings *setting.Values) bool {
	return settings.SlowlogMicros >= 0 && took.Microseconds() >= int64(settings.SlowlogMicros)
}

func (c *Session) logSlow(r *Row, args [][]byte, took time.Duration, settings *setting.Values) {
	addr, name := c.conn.RemoteAddr().String(), clipForLog(c.name)
	c.srv.Slowlog.Add(withoutSecrets(r, args), took, addr, name, settings.SlowlogLen)
}

func (c *Session) publishTally() {
	if c.tally.row != nil {
		counters := &c.srv.Counters.commands[c.tally.row.ID]
		counters.Calls.Add(c.tally.calls)
		counters.Nanos.Add(c.tally.nanos)
		for bucket, n := range c.tally.quick {
			if n > 0 {
				counters.Times.Add(bucket, n)
			}
		}
		c.tally = tally{}
	}
}
