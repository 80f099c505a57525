package fsm_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
)

// deadFieldReads are the replies of reads when the fields a and b are dead, and c is not.
var deadFieldReads = map[string]string{
	"HGET h a": "$-1", "HMGET h b c": "*2 $-1 $1 3", "HEXISTS h a": ":0", "HSTRLEN h a": ":0", "HLEN h": ":1",
	"HGETALL h": "*2 $1 c $1 3", "HKEYS h": "*1 $1 c", "HVALS h": "*1 $1 3", "HSCAN h 0": "*2 $1 0 *2 $1 c $1 3",
	"HRANDFIELD h": "$1 c", "HRANDFIELD h 3": "*1 $1 c", "HRANDFIELD h -2": "*2 $1 c $1 c",
	"HPTTL h FIELDS 2 a c": "*2 :-2 :9", "SORT_RO s ALPHA GET *->a": "*1 $-1", "EXISTS h": ":1",
}

func TestReadsHideDeadFieldsAndChangeNothing(t *testing.T) {
	for _, packedEntries := range []string{"512", "0"} {
		r := newRig(t)
		r.apply(
			fsm.ConfigSetOp(map[string]string{
				"hash-max-listpack-entries": packedEntries, "notify-keyspace-events": "Egh",
			}),
			op("SADD", "s", "h"),
			op("HSETEX", "h", "PX", "10", "FIELDS", "2", "a", "1", "b", "2"),
			op("HSETEX", "h", "PX", "20", "FIELDS", "1", "c", "3"))
		before := r.digest()
		r.events = nil
		r.now += 11
		for line, want := range deadFieldReads {
			if got, _, _ := r.read(false, op(strings.Fields(line)...)); onOneLine(got) != want {
				t.Errorf("%s: got %s, want %s", line, onOneLine(got), want)
			}
			if _, answered, _ := r.read(true, op(strings.Fields(line)...)); answered != 0 {
				t.Errorf("a linearizable %s was answered on a deadline that the log has not reached", line)
			}
		}
		r.now += 10
		if got, _, _ := r.read(false, op("EXISTS", "h")); onOneLine(got) != ":0" || r.digest() != before {
			t.Errorf("EXISTS of a hash with no live field gave %q, or reads changed the data", got)
		}
		r.expect("(integer) 0", "HDEL", "h", "c")
		want := []string{`"__keyevent@0__:hexpired" "h"`, `"__keyevent@0__:del" "h"`}
		if n := r.machine.Stats().ExpiredFields.Load(); n != 3 || !slices.Equal(r.events, want) {
			t.Errorf("%d fields expired with the events %v, want 3 with %v", n, r.events, want)
		}
	}
}

func TestLeaderRemovesManyFieldsInBoundedSteps(t *testing.T) {
	r, args := newRig(t), []string{"HSETEX", "h", "PX", "10", "FIELDS", "5000"}
	for i := range 5000 {
		args = append(args, strconv.Itoa(i), "v")
	}
	r.expect("(integer) 1", args...)
	r.now += 11
	for _, want := range []int64{4096, 5000} {
		r.apply(r.due()...)
		if r.machine.Stats().ExpiredFields.Load() != want {
			t.Fatalf("%d fields have expired, want %d", r.machine.Stats().ExpiredFields.Load(), want)
		}
	}
	r.expect("(integer) 0", "DBSIZE")
}

func TestSamplingAndSortingAreBounded(t *testing.T) {
	const tooMany = "(error) ERR value is out of range, a negative count must be at least -1000000"
	r := newRig(t)
	r.apply(op("HSET", "h", "f", "v"), op("SADD", "s", "1"), op("SETRANGE", "w:1", "2000000", "x"),
		op(append([]string{"RPUSH", "l"}, slices.Repeat([]string{"1"}, 300)...)...))
	r.expect(tooMany, "HRANDFIELD", "h", "-1000001")
	r.expect(tooMany, "SRANDMEMBER", "s", "-9223372036854775807")
	r.expect("(error) ERR the BY and GET patterns of SORT would read more than 512 MiB",
		"SORT", "l", "BY", "w:*", "STORE", "s")
	r.expect("set", "TYPE", "s")
}
