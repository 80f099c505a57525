package fsm_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
)

// expireIntoFeed expires the key k and returns the fields of its entry.
func (r *rig) expireIntoFeed() map[string]string {
	r.expect("OK", "EXPIRE.FEED", "ADD", "feed", "VALUES")
	r.expect("(integer) 1", "PEXPIRE", "k", "1")
	r.now += 2
	r.apply(r.due()...)
	fields := map[string]string{}
	for pair := range slices.Chunk(r.run(op("XREVRANGE", "feed", "+", "-")).Items[0].Items[1].Items, 2) {
		fields[pair[0].Text] = pair[1].Text
	}
	return fields
}

func TestFeedCapsValues(t *testing.T) {
	const limit = 64 << 10
	r, full := newRig(t), strings.Repeat("x", limit)
	for extra, truncated := range map[string]string{"": "", "y": "1"} {
		r.apply(op("APPEND", "k", full), op("APPEND", "k", extra))
		if got := r.expireIntoFeed(); got["value"] != full || got["truncated"] != truncated {
			t.Errorf("%d bytes gave %d, truncated %q", limit+len(extra), len(got["value"]), got["truncated"])
		}
	}
	for extra, truncated := range []string{"", "1"} {
		r.apply(op(append([]string{"RPUSH", "k"}, slices.Repeat([]string{"four"}, limit/8+extra)...)...))
		got := r.expireIntoFeed()
		var elements []string
		r.check(json.Unmarshal([]byte(got["value"]), &elements))
		if len(elements) != limit/8 || got["truncated"] != truncated {
			t.Errorf("%d elements gave %d, truncated %q", limit/8+extra, len(elements), got["truncated"])
		}
	}
}

func TestFeedLimits(t *testing.T) {
	r, long := newRig(t), strings.Repeat("x", 257)
	r.expect("(error) ERR the name of a feed's stream may have at most 256 bytes", "EXPIRE.FEED", "ADD", long)
	r.expect("(error) ERR a feed's pattern may have at most 256 bytes", "EXPIRE.FEED", "ADD", "f", "MATCH", long)
	for i := range 16 {
		r.expect("OK", "EXPIRE.FEED", "ADD", fmt.Sprint(i))
	}
	r.expect("(error) ERR a database may have at most 16 feeds", "EXPIRE.FEED", "ADD", "more")
	r.expect("(integer) 0", "EXISTS", "more")
	r.expect("OK", "EXPIRE.FEED", "ADD", "0", "VALUES")
}

func TestFeedRecordsOnlyTheEvictedKeysThatWereDead(t *testing.T) {
	r := newRig(t)
	r.expect("OK", "EXPIRE.FEED", "ADD", "feed")
	r.apply(op("SET", "alive", "v", "PX", "100"), op("SET", "dead", "v", "PX", "1"),
		fsm.ConfigSetOp(map[string]string{"maxmemory": "1", "maxmemory-policy": "allkeys-lru"}))
	r.now += 2
	r.apply(fsm.EvictOp(0, 0, op("feed", "alive", "dead").Args))
	r.expect("(integer) 1", "DBSIZE")
	r.expect(`[["1800000000002-0", ["key", "dead", "type", "string", "deadline", "1800000000001"]]]`,
		"XRANGE", "feed", "-", "+")
}
