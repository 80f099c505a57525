package fsm

import (
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/meta/tx"
)

// WatchOp adds keys to the watch with the name, which its origin has never used
// for another. It replies OK.
func WatchOp(watch string, db int, keys [][]byte) Op {
	return Op{DB: db, Args: append([][]byte{[]byte(tx.Watch), []byte(watch)}, keys...)}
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
