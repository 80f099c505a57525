package web

import (
	"errors"
	"slices"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/observe/fleet"
	"github.com/mayfly/mayfly/node/internal/observe/history"
	"github.com/mayfly/mayfly/node/internal/observe/spell"
)

// stretch asks for the keys from a cursor on. All shards have one hash seed, so a cursor means the same on each.
type stretch struct {
	DB     int    `json:"db"`
	Cursor uint64 `json:"cursor"`
}

type listing struct {
	Keys []listedKey `json:"keys"`
	// Next is zero at the end.
	Next uint64 `json:"next"`
}

type listedKey struct {
	Name   []byte `json:"name"`
	Cursor uint64 `json:"cursor"`
	Row    keyRow `json:"row"`
}

// list reads this node's own copy, without counting as a use of the keys.
func (s *Site) list(from stretch) (found listing) {
	machine, now := s.node.Replica.Machine, keyspace.Millis(s.node.Replica.Cluster.Now())
	machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
		db, standing := int(uint8(from.DB)), machine.Standing()
		found.Next = keys.DB(db).Scan(from.Cursor, pageKeys, func(key []byte, e keyspace.Entry) {
			if e.Deadline.Passed(now) || !standing.Holds(db, key) {
				return
			}
			row := keyRow{Type: e.Type.String(), Bytes: e.Size(key), TTLMs: -1}
			if e.Deadline != 0 {
				row.TTLMs = int64(e.Deadline) - int64(now)
			}
			found.Keys = append(found.Keys, listedKey{slices.Clone(key), keys.Cursor(key), row})
		})
	})
	return found
}

// listEverywhere adds the other shards' keys, up to the lowest of the cursors.
func (s *Site) listEverywhere(from stretch) (listing, error) {
	all := s.list(from)
	for _, other := range s.node.Router.Shards()[1:] {
		if !other.Up || other.Report == nil || other.Report.Leader == "" {
			if other.Slots.Empty() {
				continue
			}
			return all, errors.New("the shard " + other.Name + " is down")
		}
		m := other.Report.Leading()
		found, err := s.askKeys.Ask(fleet.Member{Name: m.Name, Group: other.Name, PeerAddr: m.PeerAddr}, from)
		if err != nil {
			return all, err
		}
		all.Keys = append(all.Keys, found.Keys...)
		if found.Next != 0 && (all.Next == 0 || found.Next < all.Next) {
			all.Next = found.Next
		}
	}
	all.Keys = slices.DeleteFunc(all.Keys, func(key listedKey) bool { return all.Next != 0 && key.Cursor >= all.Next })
	return all, nil
}

// browse matches patterns outside the state's lock, so that they cannot hold up writes.
func (s *Site) browse(db int, cursor uint64, wanted func(key string) bool) (keyPage, error) {
	page := keyPage{cursor, []keyRow{}}
	for visited, size := 0, 0; visited < visitedKeys && size < visitedBytes && len(page.Keys) < pageKeys; {
		found, err := s.listEverywhere(stretch{db, page.Cursor})
		if err != nil {
			return page, err
		}
		visited += max(len(found.Keys), pageKeys)
		for _, key := range found.Keys {
			size += len(key.Name)
			if name := string(key.Name); wanted(name) {
				page.Keys = append(page.Keys, key.Row.named(name))
			}
		}
		page.Cursor = found.Next
		if page.Cursor == 0 {
			break
		}
	}
	return page, nil
}

func (row keyRow) named(name string) keyRow {
	row.Name = history.Text(name)
	if len(name) <= linkedNameBytes && row.Name != spell.Name(name) {
		row.FullName = spell.Name(name)
	}
	return row
}
