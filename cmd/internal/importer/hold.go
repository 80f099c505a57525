package importer

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
)

// A follower is always behind its source. If it let a key die on time, the
// renewal still on its way would find nothing to renew. So, like a Redis replica,
// it leaves dying to the source, which sends a delete for each key or field.
//
// It does that by adding holdShift, some 1,100 years, to every deadline before
// holdSpan, the year 2527. The cut-over takes it off again. A held deadline can
// be told by its size alone, so that pass can be interrupted and repeated.
const (
	holdShift = 1 << 45
	holdSpan  = 1 << 44
)

func held(d keyspace.Deadline) keyspace.Deadline {
	switch {
	case d > 0 && d < holdSpan:
		return d + holdShift
	case d >= holdShift:
		return max(d, holdShift+holdSpan) // must not pass for a held one
	}
	return d
}

func withHeldFields(v *rdb.Value) *rdb.Value {
	if v.FieldDeadline == 0 {
		return v
	}
	shifted := *v
	shifted.Elements = func(yield func(rdb.Element) bool) {
		for e := range v.Elements {
			e.Deadline = held(e.Deadline)
			if !yield(e) {
				return
			}
		}
	}
	shifted.FieldDeadline = math.MaxInt64
	for e := range shifted.Elements {
		if e.Deadline != 0 {
			shifted.FieldDeadline = min(shifted.FieldDeadline, e.Deadline)
		}
	}
	return &shifted
}

// release gives every held deadline its true value.
func (t *target) release() error {
	var releasing errgroup.Group
	for _, l := range t.lanes {
		releasing.Go(l.release)
	}
	return releasing.Wait()
}

func (l *lane) release() error {
	for db := range keyspace.MaxDatabases {
		for cursor, done := int64(0), false; !done; done = cursor == 0 {
			var err error
			cursor, err = l.do("import", "settle", db, cursor, holdShift, holdSpan).Int64()
			if err != nil && db >= keyspace.Databases && strings.Contains(err.Error(), "out of range") {
				return nil // the cluster has no more databases
			} else if err != nil {
				return fmt.Errorf("restore the deadlines: %w", err)
			}
		}
	}
	return nil
}

// unit is a way to state a deadline. Redis 7 and later send replicas only Unix
// milliseconds; earlier ones pass on what the client said.
type unit struct {
	millis   int64
	relative bool
}

var units = map[string]unit{
	"ex": {1000, true}, "expire": {1000, true}, "setex": {1000, true},
	"px": {1, true}, "pexpire": {1, true}, "psetex": {1, true},
	"exat": {1000, false}, "expireat": {1000, false},
	"pxat": {1, false}, "pexpireat": {1, false},
}

// deadline reads a number that the source has accepted.
func (u unit) deadline(text []byte, now keyspace.Millis) keyspace.Deadline {
	n, _ := resp.ParseInt(text)
	n *= u.millis
	if u.relative {
		n += int64(now)
	}
	return keyspace.Deadline(max(n, 1))
}

func lower(word []byte) string { return strings.ToLower(string(word)) }

// withHeldDeadline returns a write from the source as the cluster is to run it.
// The source passes on only writes that took effect, so conditions on a key are dropped.
func withHeldDeadline(args [][]byte, now keyspace.Millis) [][]byte {
	hold := func(unit string, text []byte) []byte { return decimal(int64(held(units[unit].deadline(text, now)))) }
	if len(args) < 3 {
		return args
	}
	switch name := lower(args[0]); {
	case name == "expire" || name == "pexpire" || name == "expireat" || name == "pexpireat":
		return [][]byte{[]byte("pexpireat"), args[1], hold(name, args[2])}
	case (name == "setex" || name == "psetex") && len(args) == 4:
		return [][]byte{[]byte("set"), args[1], args[3], []byte("pxat"), hold(name, args[2])}
	case name == "set":
		for i := 3; i < len(args); i++ {
			switch option := lower(args[i]); {
			case option == "keepttl":
				return append(args[:3:3], args[i])
			case option == "ifeq": // Valkey's, with a value
				i++
			case units[option].millis != 0 && i+1 < len(args):
				return append(args[:3:3], []byte("pxat"), hold(option, args[i+1]))
			}
		}
		return args[:3]
	case name == "hpexpireat":
		return slices.Concat(args[:2], [][]byte{hold("pxat", args[2])}, args[3:])
	case name == "hsetex" || name == "hgetex" || name == "getex":
		for i := 2; i+1 < len(args) && !resp.Is(args[i], "fields"); i++ {
			if option := lower(args[i]); units[option].millis != 0 {
				return slices.Concat(args[:i], [][]byte{[]byte("pxat"), hold(option, args[i+1])}, args[i+2:])
			}
		}
	}
	return args
}
