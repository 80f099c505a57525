package compatibility

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/fsm/fsmtest"
)

var newFixture = flag.String("new-fixture", "", "write this build's data folder to testdata under this name")

// parts are the halves of a fixture: what its snapshot holds, and what only its
// log does. Both get the same commands, with the part's name in the place of @.
var parts = []string{"snapshot", "log"}

// Low limits let small values take the large forms, and the lazy strategy keeps
// dead keys for the test to remove.
const settings = `CONFIG SET expire-strategy lazy hash-max-listpack-entries 4 list-max-listpack-size 4
	set-max-intset-entries 4 set-max-listpack-entries 4 zset-max-listpack-entries 4 stream-node-max-entries 2`

// The far deadlines are in the year 3000, but for one that is near the largest.
const writes = `SET @:string text
SET @:number -12 PXAT 32503680000000
SET @:lasting text PXAT 9000000000000000000
SETRANGE @:blob 100000 end
SETRANGE @:blob 3 start
SETBIT @:bitmap 77 1
PFADD @:sparse a b c
PFADD @:dense a b c d
PFDEBUG TODENSE @:dense
GEOADD @:geo -3.19 55.95 edinburgh 151.21 -33.87 sydney
RPUSH @:list a 2 c
RPUSH @:large-list a 2 c d e f g
SADD @:integers 1 -70000 5000000000
SADD @:set a 2 c
SADD @:large-set a 2 c d e f g
ZADD @:zset 1.5 a -inf b 0 c
ZADD @:large-zset 1.5 a -inf b 0 c 4 d 4 e 1e100 f
HSET @:hash a 1 b two
HSET @:timed-hash a 1 b two
HPEXPIREAT @:timed-hash 32503680000001 FIELDS 1 a
HSET @:large-hash a 1 b two c 3 d 4 e 5 f 6
HPEXPIREAT @:large-hash 32503680000002 FIELDS 2 a f
PEXPIREAT @:large-hash 32503680000003
XADD @:stream 1-1 a 1
XADD @:large-stream 1-1 a 1
XADD @:large-stream 1-2 a 2
XADD @:large-stream 2-0 b 3 c 4
XADD @:large-stream 3-0 a 5
XADD @:large-stream * a 6
XGROUP CREATE @:large-stream group 0
XREADGROUP GROUP group consumer COUNT 3 STREAMS @:large-stream >
XACK @:large-stream group 1-1
XDEL @:large-stream 3-0
SET @:custom text
EXPIRE.CUSTOM @:custom 30000000000 CHANNEL far
EXPIRE.FEED ADD @:feed MATCH @:* VALUES MAXLEN 50
SET @:dead last-words
EXPIRE.CUSTOM @:dead 1 CHANNEL @:channel
EVAL return(redis.call('set',KEYS[1],math.random(1e9))) 1 @:scripted
SADD @:drawn a b c d e f g
SPOP @:drawn 3
ACL SETUSER @ on >password ~@:* +get
SELECT 15
SET @:elsewhere text
SELECT 0`

// edits are logged changes to what the snapshot holds.
const edits = `APPEND snapshot:blob ing
LPOP snapshot:large-list
HSET snapshot:large-hash g 7
MULTI
ZINCRBY snapshot:large-zset 2 c
SREM snapshot:large-set d
EXEC
CONFIG SET maxmemory-samples 7`

const reads = `GET @:string
GET @:number
PEXPIRETIME @:number
PEXPIRETIME @:lasting
STRLEN @:blob
GETRANGE @:blob 0 9
GETRANGE @:blob 99998 -1
BITPOS @:bitmap 1
PFCOUNT @:sparse
PFCOUNT @:dense
GEOHASH @:geo edinburgh sydney
LRANGE @:list 0 -1
LRANGE @:large-list 0 -1
SMEMBERS @:integers
SMEMBERS @:set
SMEMBERS @:large-set
ZRANGE @:zset 0 -1 WITHSCORES
ZRANGE @:large-zset 0 -1 WITHSCORES
HGETALL @:hash
HGETALL @:timed-hash
HPEXPIRETIME @:timed-hash FIELDS 2 a b
HGETALL @:large-hash
HPEXPIRETIME @:large-hash FIELDS 3 a b f
PEXPIRETIME @:large-hash
XRANGE @:stream - +
XRANGE @:large-stream - +
XINFO GROUPS @:large-stream
XPENDING @:large-stream group
PEXPIRETIME @:custom
GET @:scripted
SMEMBERS @:drawn
FCALL @ 0
ACL DRYRUN @ GET @:string
ACL DRYRUN @ GET other
AUTH @ password
AUTH default any
SELECT 15
GET @:elsewhere
SELECT 0`

// forms makes sure that the commands above reach every form.
var forms = map[string]string{
	"list": "listpack", "large-list": "quicklist", "zset": "listpack", "large-zset": "skiplist",
	"integers": "intset", "set": "listpack", "large-set": "hashtable",
	"hash": "listpack", "timed-hash": "listpackex", "large-hash": "hashtable",
}

// fill writes one part, and returns the commands that read it.
func fill(t *testing.T, s *fsmtest.Session, part string) []string {
	for command := range strings.Lines(strings.ReplaceAll(writes, "@", part)) {
		ask(t, s, command)
	}
	for key, want := range forms {
		if got := do(t, s, "OBJECT", "ENCODING", part+":"+key).Text; got != want {
			t.Fatalf("%s:%s is a %s, want a %s", part, key, got, want)
		}
	}
	do(t, s, "FUNCTION", "LOAD", fmt.Sprintf("#!lua name=%[1]s\nredis.register_function('%[1]s', function() return 'function of %[1]s' end)", part))
	sha := do(t, s, "SCRIPT", "LOAD", "return 'script of "+part+"'").Text
	return append(strings.Split(strings.ReplaceAll(reads, "@", part), "\n"), "EVALSHA "+sha+" 0")
}

func makeFixture(t *testing.T, fixture string) {
	if _, err := os.Stat(fixture); err == nil {
		t.Fatalf("%s exists, and a fixture is never rewritten", fixture)
	}
	dir := t.TempDir()
	s, stop := start(t, "writer", dir)
	ask(t, s, settings)
	commands := fill(t, s, parts[0])
	do(t, s, "SAVE")
	commands = append(commands, fill(t, s, parts[1])...)

	// The log's own time must pass the short deadlines, whatever the reader's clock says.
	seconds := func() int {
		n, err := strconv.Atoi(do(t, s, "TIME").Items[0].Text)
		must(t, err)
		return n
	}
	for until := seconds() + 3; seconds() < until; {
		time.Sleep(100 * time.Millisecond)
	}
	for command := range strings.Lines(edits) {
		ask(t, s, command)
	}

	var checks []check
	for _, command := range append(commands, "DBSIZE", "EXPIRE.FEED LIST", "CONFIG GET expire-strategy maxmemory-samples") {
		checks = append(checks, check{command, ask(t, s, command)})
	}
	stop()

	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	must(t, archive.AddFS(os.DirFS(dir)))
	must(t, archive.Close())
	text, err := json.MarshalIndent(checks, "", "\t")
	must(t, err)
	must(t, os.MkdirAll(fixture, 0o755))
	must(t, os.WriteFile(filepath.Join(fixture, dataFile), data.Bytes(), 0o644))
	must(t, os.WriteFile(filepath.Join(fixture, checksFile), append(text, '\n'), 0o644))
}
