package clusterport

import (
	"math"
	"time"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/session"
)

func keySlot(c *session.Session, args [][]byte) error {
	c.Reply().Int(shard.Slot(args[2]))
	return nil
}

func (s *service) countKeysInSlot(c *session.Session, args [][]byte) error {
	slot, err := resp.Int(args[2])
	if err != nil {
		return err
	} else if slot < 0 || slot >= shard.Slots {
		return resp.Error("ERR Invalid slot")
	}
	count := 0
	err = s.eachKeyIn(c, int(slot), math.MaxInt64, func([]byte) { count++ })
	if err == nil {
		c.Reply().Int(count)
	}
	return err
}

func (s *service) getKeysInSlot(c *session.Session, args [][]byte) error {
	slot, err := resp.Int(args[2])
	if err != nil {
		return err
	}
	most, err := resp.Int(args[3])
	if err != nil {
		return err
	} else if slot < 0 || slot >= shard.Slots || most < 0 {
		return resp.Error("ERR Invalid slot or number of keys")
	}
	var keys []string
	err = s.eachKeyIn(c, int(slot), most, func(key []byte) { keys = append(keys, string(key)) })
	if err == nil {
		c.Reply().Strings(keys...)
	}
	return err
}

// keysPerStep is how many keys are looked at under one hold of the state's lock.
const keysPerStep = 4096

// eachKeyIn visits up to most of the live keys that this shard has in a slot. No index leads from a slot to its keys,
// since every write would pay for one. So it scans them all, while writes go on.
func (s *service) eachKeyIn(c *session.Session, slot int, most int64, visit func(key []byte)) error {
	now, err := s.router.ReadTime(c.ReadsLocally(), time.Now().Add(s.sessions.RequestTimeout()))
	if err != nil || !s.holds(slot) {
		return err
	}
	var cursor uint64
	step := func(keys *keyspace.Keyspace, logTime keyspace.Millis) {
		cursor = keys.DB(0).Scan(cursor, keysPerStep, func(key []byte, e keyspace.Entry) {
			if most > 0 && shard.Slot(key) == slot && !e.Deadline.Passed(max(now, logTime)) {
				most--
				visit(key)
			}
		})
	}
	for {
		switch {
		case !s.router.Machine.Inspect(step):
			return session.ErrLoading
		case !s.holds(slot):
			return resp.Error("TRYAGAIN the slot has moved while its keys were being read")
		case cursor == 0 || most == 0:
			return nil
		}
	}
}

// holds reports whether the slot's keys here are the real ones, and not a copy that is arriving or left over.
func (s *service) holds(slot int) bool {
	own := s.router.Machine.Standing()
	return !own.BySlot(0) || own.Claim.Served.Has(slot) || own.Claim.Sealed.Has(slot)
}
