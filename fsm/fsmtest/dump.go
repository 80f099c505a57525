package fsmtest

import (
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace"
)

// payload makes what DUMP gives for a small value that is not a stream.
func payload(g *Generator) string {
	v := rdb.Value{Type: keyspace.String, Len: 2}
	for v.Type < keyspace.Hash && !g.oneIn(4) {
		v.Type++
	}
	elements := []rdb.Element{
		{Data: []byte(g.between(0, 4)), Value: []byte(value(g)), Score: 1.5},
		{Data: []byte(g.between(5, 9)), Value: []byte(value(g)), Score: -2},
	}
	v.Elements = func(yield func(rdb.Element) bool) { _ = yield(elements[0]) && yield(elements[1]) }
	return string(rdb.AppendPayload(nil, &v))
}

func init() {
	register(family{
		name:  "dump",
		words: map[string]word{"payload": payload},
		rules: []rule{
			// Payloads of one value differ with the encoding.
			{syntax: "DUMP <key>", agree: sameKind},
			{syntax: "RESTORE <key> (0|<millis>) <payload> [REPLACE] [IDLETIME <count>|FREQ <count>]", weight: 30},
			{syntax: "RESTORE <key> (1|<unix-millis>) <payload> ABSTTL [REPLACE]", intact: 4},
			{syntax: "IMPORT BEGIN job (run|run|rerun)", own: true},
			{syntax: "IMPORT APPLY job run (1|2|3) <int> [0 3 SET <key> <value>] [1 2 INCR <key>]", own: true,
				weight: 20},
			{syntax: "IMPORT PUT <key> (0|<unix-millis>) <payload> [MORE] [CHANNEL <value>]", own: true, weight: 20},
			{syntax: "IMPORT SETTLE (0|1) 0 (1|50) 35184372088832", own: true},
			// No other write runs while the lock is held, so it is taken seldom and given up soon.
			{syntax: "IMPORT LOCK job (run|rerun|stale|stale|stale|stale)", own: true, weight: 1},
			{syntax: "IMPORT END job (run|rerun)", own: true, weight: 6},
		},
	})
}
