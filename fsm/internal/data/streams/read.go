package streams

import (
	"math"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/stream"
)

// reading is the arguments of XREAD or XREADGROUP.
type reading struct {
	keys, ids [][]byte
	// count is zero for no limit.
	count     int64
	blocks    bool
	timeoutMs int64

	group, consumer []byte
	grouped, noAck  bool
	// With claims, pending entries that have been idle for minIdle come ahead of new ones.
	claims  bool
	minIdle int64
}

func findStreams(args [][]byte) []int { return findStreamsPast(args, true) }

func findStreamsPast(args [][]byte, claim bool) []int {
	for i := 1; i < len(args); i++ {
		switch {
		case resp.Is(args[i], "block") || resp.Is(args[i], "count") || claim && resp.Is(args[i], "claim"):
			i++
		case resp.Is(args[i], "group"):
			i += 2
		case resp.Is(args[i], "noack"):
		case resp.Is(args[i], "streams") && (len(args)-i)%2 == 1:
			positions := make([]int, (len(args)-i)/2)
			for n := range positions {
				positions[n] = i + 1 + n
			}
			return positions
		default:
			return nil
		}
	}
	return nil
}

func parseReading(c *engine.Call, inGroup bool) (r reading, err error) {
	for args := c.Args[1:]; err == nil && r.keys == nil; {
		taken := 2
		switch {
		case len(args) > 1 && resp.Is(args[0], "block"):
			r.blocks = true
			r.timeoutMs, err = parseTimeout(c, args[1])
		case len(args) > 1 && resp.Is(args[0], "count"):
			r.count, err = resp.Int(args[1])
			r.count = max(r.count, 0)
		case len(args) > 1 && resp.Is(args[0], "streams"):
			if len(args)%2 == 0 {
				return r, errUnbalanced(inGroup)
			}
			r.keys, r.ids = args[1:len(args)/2+1], args[len(args)/2+1:]
		case len(args) > 2 && resp.Is(args[0], "group"):
			r.group, r.consumer, r.grouped, taken = args[1], args[2], true, 3
			err = onlyInGroup(inGroup, "GROUP")
		case len(args) > 1 && resp.Is(args[0], "claim") && knowsNewerOptions(c):
			r.claims = true
			r.minIdle, err = parseMinIdle(args[1], inGroup)
		case len(args) > 0 && resp.Is(args[0], "noack"):
			r.noAck, taken = true, 1
			err = onlyInGroup(inGroup, "NOACK")
		default:
			return r, resp.ErrSyntax
		}
		args = args[taken:]
	}
	if err == nil && inGroup && !r.grouped {
		err = resp.Error("ERR Missing GROUP option for XREADGROUP")
	}
	return r, err
}

func errUnbalanced(inGroup bool) error {
	if inGroup {
		return resp.Error("ERR Unbalanced 'xreadgroup' list of streams: " +
			"for each stream key an ID or '>' must be specified.")
	}
	return resp.Error("ERR Unbalanced 'xread' list of streams: " +
		"for each stream key an ID, '+', or '$' must be specified.")
}

func onlyInGroup(inGroup bool, option string) error {
	if inGroup {
		return nil
	}
	return resp.Errorf("ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", option)
}

func parseMinIdle(text []byte, inGroup bool) (int64, error) {
	switch ms, ok := resp.ParseInt(text); {
	case !inGroup:
		return 0, onlyInGroup(inGroup, "CLAIM")
	case !ok:
		return 0, resp.Error("ERR min-idle-time is not an integer or out of range")
	case ms < 0:
		return 0, resp.Error("ERR min-idle-time must be a positive integer")
	default:
		return ms, nil
	}
}

func parseTimeout(c *engine.Call, text []byte) (int64, error) {
	switch ms, ok := resp.ParseInt(text); {
	case !ok:
		return 0, resp.Error("ERR timeout is not an integer or out of range")
	case ms < 0:
		return 0, resp.Error("ERR timeout is negative")
	case ms > math.MaxInt64-int64(c.Now):
		return 0, resp.Error("ERR timeout is out of range")
	default:
		return ms, nil
	}
}

// byStream is the reply of both commands: an array of entries for each stream
// that has any.
type byStream struct {
	out          *resp.Writer
	start, count int
}

// begin comes before a stream's array.
func (b *byStream) begin(key []byte) {
	b.count++
	if !b.out.RESP3 {
		b.out.Array(2)
	}
	b.out.Bulk(key)
}

func (b *byStream) end() {
	switch {
	case b.count == 0:
		b.out.NullArray()
	case b.out.RESP3:
		b.out.Insert(b.start, func() { b.out.Map(b.count) })
	default:
		b.out.InsertArray(b.start, b.count)
	}
}

// hasAfter reports whether the stream, which may be nil, has an entry after the ID.
func hasAfter(s *stream.Stream, id stream.ID) bool {
	if s == nil || !id.Less(s.LastID) {
		return false
	}
	last, _ := s.Last()
	return id.Less(last.ID)
}

// readsAfter resolves an ID of XREAD against a stream, which may be nil.
func readsAfter(s *stream.Stream, text []byte) (id stream.ID, err error) {
	switch string(text) {
	case ">":
		err = resp.Error("ERR The > ID can be specified only when calling XREADGROUP " +
			"using the GROUP <group> <consumer> option.")
	case "$":
		if s != nil {
			id = s.LastID
		}
	case "+":
		if s != nil && s.Len() > 0 {
			last, _ := s.Last()
			id, _ = last.ID.Previous()
		}
	default:
		id, err = parseID(text)
	}
	return id, err
}

func xread(c *engine.Call) error {
	r, err := parseReading(c, false)
	if err != nil {
		return err
	}
	reply, after := byStream{out: c.Out, start: c.Out.Len()}, make([]stream.ID, len(r.keys))
	for i, key := range r.keys {
		s, err := view(c, key)
		if err != nil {
			return err
		}
		after[i], err = readsAfter(s, r.ids[i])
		if err != nil {
			return err
		}
		if hasAfter(s, after[i]) {
			from, _ := after[i].Next()
			reply.begin(key)
			replyEach(c.Out, s.Range(from, stream.MaxID), r.count, replyEntry)
		}
	}
	if reply.count > 0 || !r.blocks || !c.Block(r.waitAfter(c.Args, after)) {
		reply.end()
	}
	return nil
}

// waitAfter fixes "$" at what it means now, so that the retry misses nothing.
func (r reading) waitAfter(args [][]byte, after []stream.ID) engine.Wait {
	retry, lowest := slices.Clone(args), make(map[string]stream.ID, len(r.keys))
	for i, id := range after {
		if string(r.ids[i]) == "$" {
			retry[len(args)-len(after)+i] = id.Append(nil)
		}
		if other, named := lowest[string(r.keys[i])]; !named || id.Less(other) {
			lowest[string(r.keys[i])] = id
		}
	}
	ready := func(c *engine.Call, key []byte) bool {
		s, _ := view(c, key) // a value of another type does not end the wait
		return hasAfter(s, lowest[string(key)])
	}
	return engine.Wait{Keys: r.keys, TimeoutMs: r.timeoutMs, Retry: retry, Ready: ready}
}
