package compatibility

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/fsmtest"
)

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
	do(t, s, "FUNCTION", "LOAD",
		fmt.Sprintf("#!lua name=%[1]s\nredis.register_function('%[1]s', function() return 'function of %[1]s' end)",
			part))
	sha := do(t, s, "SCRIPT", "LOAD", "return 'script of "+part+"'").Text
	return append(strings.Split(strings.ReplaceAll(reads, "@", part), "\n"), "EVALSHA "+sha+" 0")
}

// levelScripts store a result that depends on the level: the first release miscompiles
// two, refuses one, and stops one at its limit.
var levelScripts = map[string]string{
	"level:jump": `local n = 0 while true do if false then n = 100 end n = n + 1 if n > 2 then break end end
		redis.call('set', KEYS[1], n)`,
	"level:closure": `local f for i = 1, 3 do if i == 2 then local x = 42 f = function() return x end break end end
		local a, b, c, d, e, g = 1, 2, 3, 4, 5, 6 redis.call('set', KEYS[1], f())`,
	"level:keyword": `local t = {goto = 3} redis.call('set', KEYS[1], t.goto)`,
	"level:steps":   `while true do redis.call('incr', KEYS[1]) for i = 1, 1000 do end end`,
}

// fillByLevel logs entries whose meaning depends on the level, and returns the commands
// that read their results. Some of them fail, at one level or another.
func fillByLevel(t *testing.T, s *fsmtest.Session) (commands []string) {
	for _, key := range slices.Sorted(maps.Keys(levelScripts)) {
		s.Do("EVAL", levelScripts[key], "1", key)
		commands = append(commands, "GET "+key)
	}

	// A transaction that passes maxmemory many times over. Only a count of its writes is kept.
	ask(t, s, "SETRANGE level:large 5000000 x")
	ask(t, s, "CONFIG SET maxmemory 8mb")
	keys := []string{"level:large"}
	do(t, s, "MULTI")
	for i := range 30 {
		keys = append(keys, fmt.Sprint("level:inverse", i))
		do(t, s, "BITOP", "NOT", keys[i+1], keys[0])
	}
	s.Do("EXEC")
	ask(t, s, "CONFIG SET maxmemory 0")
	ask(t, s, "EVAL return(redis.call('set','level:fitted',redis.call('del',unpack(ARGV)))) 0 "+strings.Join(keys, " "))
	return append(commands, "GET level:fitted")
}
