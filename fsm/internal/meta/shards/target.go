package shards

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/mayfly/mayfly/fsm/internal/meta/feeds"
	"github.com/mayfly/mayfly/fsm/internal/meta/once"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
)

// A chunk is records, each of which starts with its kind.
const (
	// EndRecord ends the chunk.
	EndRecord = iota
	// KeyRecord has a database, an eviction hint, and a key as in a snapshot. One with no type has been deleted.
	KeyRecord
	// TokenRecord has a token of ONCE.
	TokenRecord
)

func (s *step) open() error {
	move := s.order.Move
	if in := s.next.Incoming; in != nil && in.ID > move.ID {
		return s.reply(shard.Verdict{Move: in.ID})
	} else if in != nil {
		// The source has a new leader, which cannot know what the last one has sent.
		s.turnAway("")
		s.stand()
	}
	switch {
	case s.next.Verdict.Move >= move.ID:
		return s.reply(s.next.Verdict)
	case s.next.FormerGroup != "":
		return s.decline("it has been recovered, and main has yet to confirm it")
	case s.Lock.Held:
		return s.decline("an import is in progress")
	case s.next.Claim.Held().Overlaps(move.Slots):
		return s.decline("it has some of those slots already")
	case !s.next.Admitted() || s.next.Leftover.Overlaps(move.Slots):
		return resp.Error("TRYAGAIN the shard is not ready for those slots")
	}
	s.next.Incoming, s.next.Databases = &move, s.order.Databases
	s.stand()
	s.Out.OK()
	return nil
}

// expects reports whether the order is for the move whose keys are arriving.
func (s *step) expects() bool { return s.next.Incoming != nil && s.next.Incoming.ID == s.order.Move.ID }

func (s *step) chunk() error {
	if !s.expects() || s.order.Number != s.Chunks+1 {
		return s.refuse()
	}
	s.Chunks++
	records := s.data
	if s.order.More || len(s.partial) > 0 {
		s.partial = resp.Append(s.partial, s.data)
		records = s.partial
	}
	fits := s.HasRoom(int64(len(s.partial)), int64(len(s.partial)))
	if fits && !s.order.More {
		s.partial = nil
		var err error
		fits, err = s.receive(keyspace.NewDecoder(bytes.NewReader(records)))
		if err != nil {
			return err
		}
	}
	if !fits {
		return s.decline("it has no room under maxmemory")
	}
	s.Out.OK()
	return nil
}

// receive stores a chunk's records, up to one for which there is no room.
func (s *step) receive(d *keyspace.Decoder) (fits bool, err error) {
	nextEntry := d.Entries(s.Catalog.DecodeObject)
	for {
		switch kind := d.Uint(); {
		case d.Err() != nil || kind == EndRecord:
			return true, d.Err()
		case kind == TokenRecord:
			if !once.Of(s.State).Receive(d.Bytes(), s.Now) {
				d.Fail(errors.New("a token of ONCE is malformed"))
			}
		case kind == KeyRecord:
			db, hint := int(uint8(d.Uint())), uint32(d.Uint())
			key, e := nextEntry()
			if d.Err() == nil && !s.park(db, key, e, hint) {
				return false, nil
			}
		default:
			return true, fmt.Errorf("a chunk has a record of the unknown kind %d", kind)
		}
	}
}

// park stores or deletes an incoming key, unless there is no room for it.
func (s *step) park(number int, key []byte, e keyspace.Entry, hint uint32) bool {
	db := s.Keys.DB(number)
	var count int
	var size int64
	if old, found := db.Get(key); found {
		count, size = -1, -old.Size(key)
		delete(s.suspended, parkedKey{number, string(key)})
	}
	if e.Type == keyspace.None {
		db.Delete(key)
	} else {
		count, size = count+1, size+e.Size(key)
		if !s.HasRoom(s.ArrivedBytes+size, size) {
			return false
		}
		db.Put(key, e)
		db.UpdateHint(key, func(uint32) uint32 { return hint })
	}
	s.Arrived[number] += count
	s.Parked[number] += count
	s.ArrivedBytes += size
	return true
}

func (s *step) own() error {
	move := s.order.Move
	switch {
	case !s.expects() || s.order.Number != s.Chunks || len(s.partial) > 0 || s.Lock.Held:
		return s.refuse()
	case int64(s.Now) < s.order.Time:
		// A key that the source has called dead, or a stream ID that it has made, must not lie in this shard's future.
		return resp.Error("TRYAGAIN this shard's clock is behind the seal")
	case s.next.Edition < s.order.Edition:
		return resp.Error("TRYAGAIN this shard lacks feeds or settings that the source has")
	}
	if len(s.data) > 0 {
		d := keyspace.NewDecoder(bytes.NewReader(s.data))
		feeds.Unpack(s.State, d, &move.Slots)
		if d.Err() != nil {
			return d.Err()
		}
	}
	s.resume(&move.Slots)
	for db, n := range s.Arrived {
		s.Parked[db] -= n
	}
	s.next.Claim.Served, s.next.Claim.Version = s.next.Claim.Served.With(move.Slots), shard.SettledVersion(move.ID)
	s.decide(shard.Verdict{Move: move.ID, Owned: true, Keys: maps.Clone(s.Arrived)})
	s.stand()
	return s.reply(s.next.Verdict)
}

// refuse answers with the verdict on the move, which is a refusal unless it has been decided before. That is kept even
// for a move that was never seen, whose Open may still be on its way.
func (s *step) refuse() error { return s.refuseFor(s.order.Verdict.Failure) }

// decline is refuse for a cause that another attempt would meet too.
func (s *step) decline(cause string) error {
	return s.refuseFor(fmt.Sprintf("the shard %s refused the slots: %s", s.next.Name, cause))
}

func (s *step) refuseFor(failure string) error {
	id := s.order.Move.ID
	if in := s.next.Incoming; in != nil && in.ID > id {
		return s.reply(shard.Verdict{Move: in.ID})
	} else if in != nil {
		s.turnAway(failure)
	}
	if s.next.Verdict.Move < id {
		s.next.Verdict = shard.Verdict{Move: id, Failure: failure}
	}
	s.stand()
	return s.reply(s.next.Verdict)
}

// turnAway refuses the incoming move, whose keys are then left over.
func (s *step) turnAway(failure string) {
	in := s.next.Incoming
	if s.Chunks > 0 {
		s.leave(in.Slots)
	}
	s.decide(shard.Verdict{Move: in.ID, Failure: failure})
}

func (s *step) decide(v shard.Verdict) {
	s.next.Incoming, s.next.Verdict = nil, v
	s.Chunks, s.ArrivedBytes, s.partial = 0, 0, nil
	clear(s.Arrived)
}

func (s *step) reply(v shard.Verdict) error {
	text, err := json.Marshal(v)
	s.Out.Bulk(text)
	return err
}
