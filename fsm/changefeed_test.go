package fsm_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/keyspace"
)

// changes reads a feed as a consumer does.
type changes struct {
	*rig
	stream, lastID string
}

func follow(r *rig, stream string, options ...string) *changes {
	r.t.Helper()
	r.expect("OK", append([]string{"FEED", "ADD", stream}, options...)...)
	return &changes{r, stream, "0-0"}
}

// next returns the new records, each as its names and values in turn.
func (c *changes) next() (records [][]string) {
	for _, entry := range c.run(op("XRANGE", c.stream, "("+c.lastID, "+")).Items {
		var record []string
		for _, item := range entry.Items[1].Items {
			record = append(record, item.Text)
		}
		c.lastID, records = entry.Items[0].Text, append(records, record)
	}
	return records
}

// after runs commands, and checks the new records.
func (c *changes) after(commands string, want ...string) {
	c.t.Helper()
	for command := range strings.SplitSeq(commands, "; ") {
		if reply := c.run(op(strings.Split(command, " ")...)); reply.Kind == '-' {
			c.t.Fatalf("%.80s: %s", command, reply)
		}
	}
	var got []string
	for _, record := range c.next() {
		got = append(got, strings.Join(record, " "))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		c.t.Fatalf("after %.80s (-want +got):\n%.2000s", commands, diff)
	}
}

func TestChangeRecords(t *testing.T) {
	r := newRig(t)
	c := follow(r, "all", "EVENTS", "ALL", "VALUES")
	expiries := follow(r, "expiries", "MATCH", "k*")
	c.after("EXPIRE.FEED ADD old; XADD all * a b; XTRIM all MAXLEN 0; GET missing")
	c.after("SET k v PX 5",
		"event set seq 1 key k type string deadline 1800000000005 value v",
		"event expire seq 2 key k type string deadline 1800000000005 value v")
	r.now += 10
	c.after("RPUSH k a; LPOP k",
		"event expired seq 3 key k type string deadline 1800000000005 value v",
		`event rpush seq 4 key k type list value ["a"]`,
		"event lpop seq 5 key k type none", "event del seq 6 key k type none")
	expiries.after("DBSIZE", "event expired seq 1 key k type string deadline 1800000000005")
	r.restart()
	c.after("EVAL redis.call('INCR','n')redis.call('INCR','n') 0",
		"event incrby seq 7 key n type string value 1", "event incrby seq 8 key n type string value 2")
	c.after("HSETEX h PX 5 FIELDS 2 b 2 a 1",
		`event hset seq 9 key h type hash value {"a":"1","b":"2"}`,
		`event hexpire seq 10 key h type hash value {"a":"1","b":"2"}`)
	r.now += 10
	c.after("HSET h c 3",
		`event hexpired seq 11 key h type hash fields ["a","b"] values ["1","2"]`,
		"event del seq 12 key h type none", `event hset seq 13 key h type hash value {"c":"3"}`)
	r.expect("OK", "XGROUP", "CREATE", "all", "group", "$")
	c.after("DEL n; FLUSHALL", "event del seq 14 key n type none", "event flush seq 15")
	r.expect(`["all"]`, "KEYS", "*")
	r.expect("(integer) 1", "XGROUP", "DESTROY", "all", "group")
	c.after("SWAPDB 0 1", "event swapdb seq 16")
	c.after("DEL all; SET  empty", "event set seq 17 key  type string value empty")

	c.after("FEED DEL all; SET victim v; FEED ADD all EVENTS evicted MATCH v* VALUES")
	r.apply(fsm.ConfigSetOp(map[string]string{"maxmemory": "1", "maxmemory-policy": "allkeys-lru"}))
	r.apply(fsm.EvictOp(0, 0, [][]byte{[]byte("victim")}))
	c.after("DBSIZE", "event evicted seq 18 key victim type string value v")
}

func TestFeedRefusals(t *testing.T) {
	r := newRig(t)
	r.expect("OK", "EXPIRE.FEED", "ADD", "old")
	follow(r, "new")
	for command, want := range map[string]string{
		"FEED ADD f EVENTS set,sett": `unknown event "sett"`, "FEED ADD f EVENTS": "syntax",
		"FEED ADD old": "cannot share", "EXPIRE.FEED ADD new": "cannot share", "EXPIRE.FEED ADD f EVENTS all": "syntax",
	} {
		if got := r.run(op(strings.Fields(command)...)); got.Kind != '-' || !strings.Contains(got.Text, want) {
			t.Errorf("%s: got %s", command, got)
		}
	}
}

func TestEveryExpiredFieldIsNamed(t *testing.T) {
	r := newRig(t)
	c := follow(r, "feed", "EVENTS", "hexpired", "VALUES")
	const fields = 600
	args := []string{"HSETEX", "h", "PX", "5", "FIELDS", fmt.Sprint(fields + 1), "huge", strings.Repeat("v", 70_000)}
	for i := range fields {
		args = append(args, fmt.Sprint("field", i), strings.Repeat("v", 300))
	}
	r.run(op(args...))
	r.now += 10
	r.apply(r.due()...)
	records, named := c.next(), 0
	for _, record := range records {
		named += strings.Count(record[9], "field")
	}
	last := strings.Join(records[len(records)-1][8:], " ")
	if named != fields || len(records) != 4 || last != `fields ["huge"] values [] truncated 1` {
		t.Errorf("%d records name %d fields, and the last is %.200s", len(records), named, last)
	}
}

func TestDroppedRecordsAreCounted(t *testing.T) {
	r := newRig(t)
	c := follow(r, "feed", "EVENTS", "incrby", "MAXLEN", "2")
	check := func(wantDropped, wantTrimmed int64) {
		t.Helper()
		r.expect(fmt.Sprintf("(integer) %d", wantTrimmed+2), "INCR", "n")
		r.restart()
		listed := r.run(op("FEED", "LIST")).String()
		dropped, trimmed, _ := r.machine.FeedLosses()
		want := fmt.Sprintf(`"dropped", %d, "trimmed", %d,`, wantDropped, wantTrimmed)
		if dropped != wantDropped || trimmed != wantTrimmed || !strings.Contains(listed, want) {
			t.Fatalf("%d were dropped and %d trimmed, want %s in %s", dropped, trimmed, want, listed)
		}
	}
	r.expect("(integer) 1", "INCR", "n")
	check(0, 0)
	check(0, 1) // nobody is known to read
	r.expect("OK", "XGROUP", "CREATE", "feed", "g", "0")
	check(1, 2) // not delivered
	r.run(op("XREADGROUP", "GROUP", "g", "c", "STREAMS", "feed", ">"))
	r.expect("(integer) 1", "XACK", "feed", "g", "1800000000000-3")
	check(2, 3) // delivered, and not acknowledged
	check(2, 4) // acknowledged
	c.after("DBSIZE", "event incrby seq 5 key n type string", "event incrby seq 6 key n type string")
	c.after("SET feed text; INCR n; DEL feed; INCR n", "event incrby seq 8 key n type string")
}

// A copy that is made from the records alone stays equal to the database under random commands, and
// FEED ADD knows the name of every event that they give.
func TestRecordsMakeATrueCopy(t *testing.T) {
	for _, family := range fsmtest.Families() {
		r, g := newRig(t), fsmtest.New(1, family, false)
		c := follow(r, "the feed", "EVENTS", "all", "VALUES")
		copied, events, sequence := map[string]string{}, map[string]bool{}, 0
		for range 400 {
			r.now += 20
			g.Now = int64(r.now)
			next := g.Next()
			if name := strings.ToLower(next.Args[0]); strings.Contains(name, "feed") || name == "swapdb" {
				continue
			}
			r.run(op(next.Args...))
			r.apply(r.due()...)
			for _, record := range c.next() {
				sequence++
				events[record[1]] = true
				switch {
				case record[3] != strconv.Itoa(sequence):
					t.Fatalf("%s: record %d is %.80q", family, sequence, record)
				case record[1] == "flush":
					clear(copied)
				case record[1] == "expired" || record[7] == "none":
					delete(copied, record[5])
				default:
					copied[record[5]] = record[7]
					if at := slices.Index(record[8:], "value"); record[7] == "string" && family == "strings" {
						copied[record[5]] += " " + record[8+at+1]
					}
				}
			}
			if diff := cmp.Diff(r.contents(family == "strings"), copied); diff != "" {
				t.Fatalf("%s, after %s (-database +copy):\n%.2000s", family, next, diff)
			}
		}
		if len(events) > 0 {
			follow(r, "the feed", "EVENTS", strings.Join(slices.Collect(maps.Keys(events)), ","))
		}
	}
}

// contents returns the type of each key but the feed's and, if asked, the start of each string.
func (r *rig) contents(withStrings bool) map[string]string {
	all := map[string]string{}
	r.machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			cursor = keys.DB(0).Scan(cursor, 1000, func(key []byte, e keyspace.Entry) {
				all[string(key)] = e.Type.String()
			})
		}
	})
	delete(all, "the feed")
	for key, kind := range all {
		if withStrings && kind == "string" {
			all[key] += " " + r.run(op("GETRANGE", key, "0", "65535")).Text
		}
	}
	return all
}

func TestChangeFeedExampleInTheDocs(t *testing.T) {
	page, err := os.ReadFile("../docs/how-to/follow-changes.md")
	if err != nil {
		t.Fatal(err)
	}
	text := regexp.MustCompile("(?s)```redis\n(.*?)```").FindStringSubmatch(string(page))[1]
	got := play(t, text, &machinePlayer{rig: newRig(t)}, &machinePlayer{rig: newRig(t)})
	if diff := cmp.Diff(text, got); diff != "" {
		t.Errorf("-docs +Mayfly:\n%s", diff)
	}
}
