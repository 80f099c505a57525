package streams

import (
	"bytes"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/stream"
)

// With no LIMIT, approximate trimming removes at most limitBlocks full blocks,
// and never more than maxDefaultLimit entries.
const (
	limitBlocks     = 100
	limitIfNoBlocks = 10_000
	maxDefaultLimit = 1_000_000
)

// trimming gathers the options that XADD and XTRIM share.
type trimming struct {
	stream.Trim
	given, limited bool
	mode           deleteMode
}

// parse reads an option from the front of args, and returns how many arguments
// it took: none if the option is not one of trimming's.
func (t *trimming) parse(c *engine.Call, args [][]byte) (taken int, err error) {
	var n int64
	byID := resp.Is(args[0], "minid")
	switch {
	case t.mode == 0 && modeNamed(args[0]) != 0 && knowsNewerOptions(c):
		t.mode = modeNamed(args[0])
		return 1, nil
	case len(args) < 2:
		return 0, nil
	case resp.Is(args[0], "limit"):
		n, err = parseAtLeast(args[1], 0, "ERR The LIMIT argument must be >= 0.")
		t.Limit, t.limited = int(n), true
		return 2, err
	case !byID && !resp.Is(args[0], "maxlen"):
		return 0, nil
	case t.given:
		return 0, resp.Error("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	t.given, t.ByID, taken = true, byID, 2
	if mode := string(args[1]); len(args) > 2 && (mode == "~" || mode == "=") {
		t.WholeBlocks, taken = mode == "~", 3
	}
	if byID {
		t.MinID, err = parseID(args[taken-1])
		return taken, err
	}
	n, err = parseAtLeast(args[taken-1], 0, "ERR The MAXLEN argument must be >= 0.")
	t.MaxLen = int(n)
	return taken, err
}

// finish returns what was asked for, which may be nil unless it is required.
func (t *trimming) finish(c *engine.Call, required bool) (*stream.Trim, error) {
	switch {
	case t.Limit > 0 && !t.given:
		return nil, resp.Error("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case required && !t.given:
		return nil, resp.Error("ERR syntax error, XTRIM must be called with a trimming strategy")
	case t.limited && !t.WholeBlocks:
		return nil, resp.Error("ERR syntax error, LIMIT cannot be used without the special ~ option")
	case !t.given:
		return nil, nil
	case t.limited:
	case c.Settings.StreamNodeEntries == 0:
		t.Limit = limitIfNoBlocks
	default:
		t.Limit = limitBlocks * min(c.Settings.StreamNodeEntries, maxDefaultLimit/limitBlocks)
	}
	return &t.Trim, nil
}

// newID is XADD's ID, of which "*" leaves open the sequence number or all.
type newID struct {
	stream.ID
	anyMs, anySeq bool
}

func parseNewID(text []byte) (id newID, err error) {
	if string(text) == "*" {
		return newID{anyMs: true, anySeq: true}, nil
	}
	if ms, seq, _ := bytes.Cut(text, []byte("-")); string(seq) == "*" {
		text, id.anySeq = ms, true
	}
	id.ID, err = parseID(text)
	return id, err
}

func xadd(c *engine.Call) (err error) {
	var options trimming
	var once idempotence
	var id newID
	args, create := c.Args[2:], true
	for idFound := false; len(args) > 0 && !idFound; {
		taken, err := options.parse(c, args)
		if err == nil && taken == 0 && knowsNewerOptions(c) {
			taken, err = once.parse(args)
		}
		switch {
		case err != nil || taken > 0:
		case resp.Is(args[0], "nomkstream"):
			create = false
		default:
			id, err = parseNewID(args[0])
			idFound = true
		}
		if err != nil {
			return err
		}
		args = args[max(taken, 1):]
	}
	trim, err := options.finish(c, false)
	switch {
	case err != nil:
		return err
	case len(args) == 0 || len(args)%2 != 0:
		return c.Spec.ArityError()
	case once.producer != "" && !id.anyMs:
		return resp.Error("ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs")
	case id == newID{}:
		return resp.Error("ERR The ID specified in XADD must be greater than 0-0")
	}
	s, err := prepare(c, c.Args[1])
	if err != nil {
		return err
	}
	if once.producer != "" {
		if once.message == "" {
			once.message = nameOfContent(c.Meter(), args)
		}
		if first, repeat := s.findRepeat(once); repeat {
			replyID(c.Out, first)
			return nil
		}
	}
	next, room := s.NextID(c.Now)
	switch {
	case !s.Found && !create:
		c.Out.Null()
		return nil
	case !room:
		return resp.Error("ERR The stream has exhausted the last possible ID, unable to add more items")
	case id.anyMs:
		id.ID = next
	case id.anySeq && id.Ms == s.LastID.Ms:
		id.Seq = s.LastID.Seq + 1 // if this wraps round, Add refuses it
	}
	if !s.add(id.ID, args, s.planTrim(trim, options.mode, id.ID), once) {
		return resp.Error("ERR The ID specified in XADD is equal or smaller than the target stream top item")
	}
	replyID(c.Out, id.ID)
	return nil
}

func xtrim(c *engine.Call) error {
	var options trimming
	for args := c.Args[2:]; len(args) > 0; {
		taken, err := options.parse(c, args)
		if err != nil {
			return err
		}
		if taken == 0 {
			return resp.ErrSyntax
		}
		args = args[taken:]
	}
	trim, err := options.finish(c, true)
	if err != nil {
		return err
	}
	s, err := prepare(c, c.Args[1])
	if err != nil {
		return err
	}
	plan := s.planTrim(trim, options.mode, stream.ID{})
	s.commit(0)
	s.removed(plan.apply(), "xtrim")
	return nil
}

// removed ends a command that has removed n entries, and replies with that number.
func (o *Opened) removed(n int, event string) {
	o.finishRemoval(n, event)
	o.call.Out.Int(n)
}

func (o *Opened) finishRemoval(n int, event string) {
	if n > 0 {
		o.Store()
		o.notify(event)
	} else if o.Found {
		o.settle() // a block with no entries may have gone, or a pending entry
	}
}

func xdel(c *engine.Call) error {
	s, err := prepare(c, c.Args[1])
	if err != nil {
		return err
	}
	ids, rest := parseIDs(c.Args[2:])
	if s.Found && len(rest) > 0 {
		return errBadID
	}
	for _, id := range ids {
		c.Meter().Charge(s.DeletePrice(id))
	}
	s.commit(0)
	count := 0
	for _, id := range ids {
		if s.Delete(id) {
			count++
		}
	}
	s.removed(count, "xdel")
	return nil
}

// parseCounters reads XSETID's arguments. Added is negative if it was not given.
func parseCounters(args [][]byte) (to stream.Counters, err error) {
	to.Added = -1
	to.LastID, err = parseID(args[0])
	for args = args[1:]; err == nil && len(args) > 0; args = args[2:] {
		switch {
		case len(args) > 1 && resp.Is(args[0], "entriesadded"):
			to.Added, err = parseAtLeast(args[1], 0, "ERR entries_added must be positive")
		case len(args) > 1 && resp.Is(args[0], "maxdeletedid"):
			to.MaxDeletedID, err = parseID(args[1])
			if err == nil && to.LastID.Less(to.MaxDeletedID) {
				err = resp.Error("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			return to, resp.ErrSyntax
		}
	}
	return to, err
}

func xsetid(c *engine.Call) error {
	to, err := parseCounters(c.Args[2:])
	if err != nil {
		return err
	}
	s, err := Open(c, c.Args[1])
	if err != nil {
		return err
	}
	switch last, _ := s.Last(); {
	case !s.Found:
		return engine.ErrNoKey
	case to.LastID.Less(s.MaxDeletedID):
		return resp.Error("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
	case to.LastID.Less(last.ID):
		return resp.Error("ERR The ID specified in XSETID is smaller than the target stream top item")
	case to.Added >= 0 && to.Added < int64(s.Len()):
		return resp.Error("ERR The entries_added specified in XSETID is smaller than the target stream length")
	}
	if to.Added < 0 {
		to.Added = s.Added
	}
	if to.MaxDeletedID == (stream.ID{}) {
		to.MaxDeletedID = s.MaxDeletedID
	}
	s.Counters = to
	s.settle()
	s.notify("xsetid")
	c.Out.OK()
	return nil
}
