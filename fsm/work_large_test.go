//go:build integration && (linux || darwin)

package fsm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
)

func TestChargesKeepPaceOnLargeValues(t *testing.T) { checkPace(t, 60_000) }

func TestDefaultLimitsAdmitLargeRequests(t *testing.T) {
	const million, batch = 1_000_000, 100_000
	w := newWorkRig(t, 0)
	for from := 0; from < 2*million; from += batch {
		zadd, sadd, rpush := op("ZADD", fmt.Sprint("zset:", from/million)), op("SADD", "set"), op("RPUSH", "list")
		for i := from; i < from+batch; i++ {
			member, number := fmt.Append(nil, "member:", i), fmt.Append(nil, i*7919%million)
			zadd.Args = append(zadd.Args, number, member)
			sadd.Args, rpush.Args = append(sadd.Args, member), append(rpush.Args, number)
		}
		w.commit(zadd)
		if from < million {
			w.commit(sadd)
			w.commit(rpush)
		}
	}
	w.words["{60MB}"] = [][]byte{[]byte(strings.Repeat("x", 60<<20))}
	for _, command := range []string{
		"SET new {60MB}",
		"SMEMBERS set",
		"SORT list",
		"SORT set ALPHA STORE new",
		"SORT list BY weight:* STORE new",
		"SUNIONSTORE new set",
		"ZUNIONSTORE new 1 set",
		"ZRANGESTORE new zset:0 0 -1",
		"ZUNIONSTORE new 2 zset:0 zset:1",
		"ZUNIONSTORE new 2 new new",
	} {
		charged, took := w.measure(command)
		t.Logf("%10d units, %12v: %s", charged, took.time, command)
	}
	w.commit(transaction(slices.Repeat([]fsm.Op{op("INCR", "n")}, million)...)...)
	t.Logf("%10d units: a transaction of a million INCRs", w.machine.EntryWork())
	w.expect(`"1000000"`, "GET", "n")
}
