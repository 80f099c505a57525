package command

import (
	"bytes"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/resp"
)

// KeyUse is what a command does with a key, as the flags of Redis's key specifications with spaces between.
type KeyUse string

// The first word is about the value: read, changed, overwritten or removed. Only the others decide
// permissions: access needs read, and update, insert and delete need write.
const (
	inspects   KeyUse = "RO"
	reads      KeyUse = "RO access"
	readsCache KeyUse = "RW access"
	edits      KeyUse = "RW access update"
	pops       KeyUse = "RW access delete"
	merges     KeyUse = "RW access insert"
	updates    KeyUse = "RW update"
	inserts    KeyUse = "RW insert"
	deletes    KeyUse = "RW delete"
	overwrites KeyUse = "OW update"
	creates    KeyUse = "OW insert"
	removes    KeyUse = "RM delete"
	// varies stands for a use that depends on the options.
	varies KeyUse = "RW access update variable_flags"
	// notKey is a shard channel, which a cluster client routes like a key.
	notKey KeyUse = "not_key"
)

// Reveals reports whether the reply or another key can show the value.
func (u KeyUse) Reveals() bool { return strings.Contains(string(u), "access") }

// Changes reports whether the key may change.
func (u KeyUse) Changes() bool {
	return strings.Contains(string(u), "update") || strings.Contains(string(u), "insert") ||
		strings.Contains(string(u), "delete")
}

// KeySpec tells a client where to find some of a command's keys.
type KeySpec struct {
	Use KeyUse
	// The keys begin at the argument Index, or after a Keyword that is searched for from there.
	// With neither, only the server can find them.
	Index   int
	Keyword string
	// The keys are every Step-th argument. Counted ones follow their number. Others go up to Last, which counts from
	// the first of them, or if negative from the end. A Limit of 2 keeps only the first half of those arguments.
	Counted           bool
	Last, Step, Limit int
}

func one(use KeyUse, index int) KeySpec { return KeySpec{Use: use, Index: index, Step: 1} }

func span(use KeyUse, index, last, step int) KeySpec {
	return KeySpec{Use: use, Index: index, Last: last, Step: step}
}

func rest(use KeyUse, index int) KeySpec { return span(use, index, -1, 1) }

func counted(use KeyUse, index int) KeySpec {
	return KeySpec{Use: use, Index: index, Counted: true, Step: 1}
}

func after(use KeyUse, keyword string, from, last, limit int) KeySpec {
	return KeySpec{Use: use + " incomplete", Index: from, Keyword: keyword, Last: last, Step: 1, Limit: limit}
}

// keySpecs has the commands for which KeySpecs cannot work the answer out from the row.
var keySpecs = func() map[string][]KeySpec {
	byName := map[string][]KeySpec{}
	add := func(names string, specs ...KeySpec) {
		for name := range strings.FieldsSeq(names) {
			byName[name] = specs
		}
	}
	add("hexists hlen hstrlen llen scard sismember strlen type xlen zcard", one(inspects, 1))
	add("memory|usage object|encoding object|freq object|idletime object|refcount", one(inspects, 2))
	add("exists touch watch", rest(inspects, 1))
	add("sintercard zdiff zinter zintercard zunion", counted(reads, 1))
	add("eval_ro evalsha_ro fcall_ro", counted(reads, 2))
	add("xread", after(reads, "STREAMS", 1, -1, 2))
	add("xreadgroup", after(reads, "STREAMS", 4, -1, 2))
	add("pfcount", rest(readsCache, 1))
	add("pfdebug", one(readsCache, 2))

	add("set bitfield", one(varies, 1))
	add("eval evalsha fcall", counted(edits, 2))
	add(`expire expireat geoadd hexpire hexpireat hmset hpersist hpexpire hpexpireat hset hsetex lset persist pexpire
		pexpireat setrange xack xadd xcfgset xclaim xnack xsetid zadd`, one(updates, 1))
	add("xgroup|setid", one(updates, 2))
	add("append hsetnx linsert lpush lpushx pfadd rpush rpushx sadd", one(inserts, 1))
	add("xgroup|create xgroup|createconsumer", one(inserts, 2))
	add("psetex restore setex", one(overwrites, 1))
	add("setnx", one(creates, 1))
	add("mset", span(overwrites, 1, -1, 2))
	add("msetex", KeySpec{Use: overwrites, Index: 1, Counted: true, Step: 2})
	add("msetnx", span(creates, 1, -1, 2))

	add("del unlink", rest(removes, 1))
	add("hdel lrem ltrim srem xautoclaim xdel xtrim zrem zremrangebylex zremrangebyrank zremrangebyscore",
		one(deletes, 1))
	add("xackdel xdelex", one(deletes, 1))
	add("xgroup|delconsumer xgroup|destroy", one(deletes, 2))
	add("getdel hgetdel lpop rpop spop zpopmax zpopmin", one(pops, 1))
	add("blpop brpop bzpopmax bzpopmin", span(pops, 1, -2, 1))
	add("lmpop zmpop", counted(pops, 1))
	add("blmpop bzmpop", counted(pops, 2))

	add("copy", one(reads, 1), one(overwrites, 2))
	add("rename", one(pops, 1), one(overwrites, 2))
	add("renamenx", one(pops, 1), one(creates, 2))
	add("blmove brpoplpush lmove rpoplpush smove", one(pops, 1), one(inserts, 2))
	add("geosearchstore zrangestore", one(overwrites, 1), one(reads, 2))
	add("sdiffstore sinterstore sunionstore", one(overwrites, 1), rest(reads, 2))
	add("zdiffstore zinterstore zunionstore", one(overwrites, 1), counted(reads, 2))
	add("bitop", one(overwrites, 2), rest(reads, 3))
	add("pfmerge", one(merges, 1), rest(reads, 2))
	add("georadius", one(reads, 1), after(overwrites, "STORE", 6, 0, 0), after(overwrites, "STOREDIST", 6, 0, 0))
	add("georadiusbymember",
		one(reads, 1), after(overwrites, "STORE", 5, 0, 0), after(overwrites, "STOREDIST", 5, 0, 0))
	add("sort", one(reads, 1), KeySpec{Use: reads}, KeySpec{Use: overwrites})
	add("sort_ro", one(reads, 1), KeySpec{Use: reads})
	add("migrate", one(pops, 3), after(pops, "KEYS", -2, -1, 0))

	add("json.set json.merge", one(updates, 1))
	add("json.mset", span(updates, 1, -1, 3))
	add("bf.reserve", one(creates, 1))
	add("bf.loadchunk", one(updates, 1))

	add("spublish", one(notKey, 1))
	add("ssubscribe sunsubscribe", rest(notKey, 1))
	return byName
}()

// KeySpecs describes the command's keys. Unless keySpecs says otherwise, a read
// reads each of its keys, and a write both reads and changes them.
func (s *Spec) KeySpecs() []KeySpec {
	if specs, ok := keySpecs[s.Name]; ok {
		return specs
	}
	use := reads
	if s.Replicated() {
		use = edits
	}
	var specs []KeySpec
	if k := s.Keys; k.First > 0 {
		last := k.Last
		if last > 0 {
			last -= k.First
		}
		specs = append(specs, span(use, k.First, last, k.Step))
	}
	if s.Keys.Find != nil {
		specs = append(specs, KeySpec{Use: use})
	}
	return specs
}

// EachKeyUse calls fn with every key among the arguments, and what the command does with it.
// Keys says where they are, since a key specification may miss some.
func (s *Spec) EachKeyUse(args [][]byte, fn func(key []byte, use KeyUse)) {
	specs := s.KeySpecs()
	s.Keys.eachFixed(len(args), func(position int) {
		use := specs[0].Use
		for _, spec := range specs[1:] {
			if spec.Keyword == "" && spec.Index > 0 && spec.Index <= position {
				use = spec.Use
			}
		}
		if use == varies {
			use = useByOptions(s.Name, args)
		}
		fn(args[position], use)
	})
	if s.Keys.Find != nil {
		for _, position := range s.Keys.Find(args) {
			fn(args[position], specs[len(specs)-1].Use)
		}
	}
}

func useByOptions(name string, args [][]byte) KeyUse {
	if name == "set" {
		// The outcome of a condition such as IFEQ tells of the value too.
		reveals := func(arg []byte) bool {
			return resp.Is(arg, "get") || (len(arg) > 2 && bytes.EqualFold(arg[:2], []byte("if")))
		}
		if slices.ContainsFunc(args[3:], reveals) {
			return edits
		}
		return overwrites
	}
	for options := args[2:]; len(options) > 0; {
		switch {
		case len(options) >= 3 && resp.Is(options[0], "get"):
			options = options[3:]
		case len(options) >= 2 && resp.Is(options[0], "overflow"):
			options = options[2:]
		default:
			return edits
		}
	}
	return reads
}
