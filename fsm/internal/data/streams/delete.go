package streams

import (
	"math"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/stream"
)

// What XDELEX and XACKDEL say of each ID.
const (
	notFound = -1
	deleted  = 1
	heldBack = 2
)

// parseDeletion reads [mode] IDS n id..., in either order.
func parseDeletion(args [][]byte) (mode deleteMode, ids []stream.ID, err error) {
	for len(args) > 0 {
		switch {
		case mode == 0 && modeNamed(args[0]) != 0:
			mode, args = modeNamed(args[0]), args[1:]
		case len(args) > 1 && resp.Is(args[0], "ids"):
			ids, args, err = parseCountedIDs(args[1:], "ERR Number of IDs must be a positive integer",
				"ERR The `numids` parameter must match the number of arguments")
			if err != nil {
				return 0, nil, err
			}
		default:
			return 0, nil, resp.ErrSyntax
		}
	}
	if ids == nil {
		err = resp.Error("ERR IDS option is required")
	}
	return mode, ids, err
}

// parseCountedIDs reads a number and so many IDs.
func parseCountedIDs(args [][]byte, badCount, tooFew resp.Error) (ids []stream.ID, rest [][]byte, err error) {
	n, err := resp.IntBetween(args[0], 1, math.MaxInt64)
	if err != nil {
		return nil, nil, badCount
	}
	args = args[1:]
	if n > int64(len(args)) {
		return nil, nil, tooFew
	}
	ids, unread := parseIDs(args[:n])
	if len(unread) > 0 {
		return nil, nil, errBadID
	}
	return ids, args[n:], nil
}

func xdelex(c *engine.Call) error  { return deleteEntries(c, false, c.Args[2:]) }
func xackdel(c *engine.Call) error { return deleteEntries(c, true, c.Args[3:]) }

func deleteEntries(c *engine.Call, acknowledging bool, options [][]byte) error {
	mode, ids, err := parseDeletion(options)
	if err != nil {
		return err
	}
	s, err := prepare(c, c.Args[1])
	if err != nil {
		return err
	}
	refs := s.references(mode)
	var group stream.Editor
	if acknowledging {
		group, _ = s.EditGroup(string(c.Args[2]))
	}
	if group.Group != nil {
		c.Meter().ChargeEach(len(ids), stream.PendingPrice(group.PendingCount()))
	}
	for _, id := range ids {
		c.Meter().Charge(s.DeletePrice(id) + refs.price)
	}
	s.commit(0)
	removed := 0
	c.Out.Array(len(ids))
	for _, id := range ids {
		outcome := notFound
		switch {
		case acknowledging && (group.Group == nil || !group.Acknowledge(id)):
		case refs.holdBack(id):
			outcome = heldBack
		default:
			refs.drop(id)
			existed := s.Delete(id)
			if existed {
				removed++
			}
			if existed || acknowledging {
				outcome = deleted
			}
		}
		c.Out.Int(outcome)
	}
	s.finishRemoval(removed, "xdel")
	return nil
}
