package fsm

import (
	"bytes"
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/meta/tx"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
)

// WatchOp adds keys to the watch with the name, which its origin has never used
// for another. It replies OK.
func WatchOp(watch string, db int, keys [][]byte) Op {
	return Op{DB: db, Args: append([][]byte{[]byte(tx.Watch), []byte(watch)}, keys...)}
}

// WatchMoreOp is WatchOp for a watch that has keys already, from level 2. If that watch has gone, its EXEC fails.
func WatchMoreOp(watch string, db int, keys [][]byte) Op {
	op := WatchOp(watch, db, keys)
	op.Args[0] = []byte(tx.WatchMore)
	return op
}

// WatchStep is what an op does to a watch.
type WatchStep uint8

// The steps.
const (
	NoWatch WatchStep = iota
	// Watching: it adds the keys that follow the name.
	Watching
	// Unwatching: it ends the watch.
	Unwatching
	// Executing: it opens a transaction, and ends the watch if the name is not empty.
	Executing
)

// WatchOf returns what the op does to a watch, and that watch's name.
func WatchOf(op *Op) (step WatchStep, name []byte) {
	switch string(op.Args[0]) {
	case tx.Watch, tx.WatchMore:
		return Watching, op.Args[1]
	case tx.Unwatch:
		return Unwatching, op.Args[1]
	case tx.Exec:
		return Executing, op.Args[1]
	}
	return NoWatch, nil
}

// UnwatchOp ends a watch. It replies OK.
func UnwatchOp(watch string) Op { return Op{Args: [][]byte{[]byte(tx.Unwatch), []byte(watch)}} }

// ExecOp opens a transaction made of the next members commands, and ends the
// watch, if one is named. It replies with the header of an array of the given
// length, or else with EXEC's whole reply, and the members are skipped.
func ExecOp(watch string, length, members int, grows bool) Op {
	flag := "0"
	if grows {
		flag = "1"
	}
	return Op{Args: [][]byte{
		[]byte(tx.Exec), []byte(watch), []byte(strconv.Itoa(length)), []byte(strconv.Itoa(members)), []byte(flag),
	}}
}

// WatchName returns a name that also says where the watch's first key is, and so which shard has the watch. No other
// watch in the whole cluster may have the unique part.
func WatchName(unique string, db int, key []byte) string {
	return strconv.Itoa(db*shard.Slots+shard.Slot(key)) + "/" + unique
}

// WatchPlace returns the database and the slot in a name from WatchName.
func WatchPlace(name []byte) (db, slot int, ok bool) {
	place, _, _ := bytes.Cut(name, []byte("/"))
	n, ok := resp.ParseInt(place)
	return int(n / shard.Slots), int(n % shard.Slots), ok && n >= 0
}

// SeparatorOp is a cheap read that names no key. Between two transactions that only read, it keeps the state machine
// from taking them for one.
func SeparatorOp() Op { return separator }

var separator = Op{Args: [][]byte{[]byte("script"), []byte("exists"), []byte("-")}}
