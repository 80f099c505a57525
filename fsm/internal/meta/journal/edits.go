package journal

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/hash"
	"github.com/mayfly/mayfly/keyspace/list"
	"github.com/mayfly/mayfly/keyspace/stream"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// An edit is a command that turns the old value of one key into the new one. It must do so on
// Redis 7.0 and at any later time, so it depends on no clock, no chance and no other key.
// A change that has no describer, or whose describer gives up, is recorded by the key's name.

// describer adds the edits for a change, and reports whether they are all of it.
type describer func(*change) bool

var describers = func() map[string]describer {
	all := map[string]describer{}
	for names, describe := range map[string]describer{
		`append setrange setbit bitfield lpush rpush lpushx rpushx lpop rpop linsert lset lrem ltrim sadd srem
			zadd zincrby zrem zremrangebyrank zremrangebyscore zpopmin zpopmax xack xdel
			xgroup|createconsumer xgroup|delconsumer`: repeated,
		"expire pexpire expireat pexpireat persist getex": rescheduled,

		"blpop":                                 popped("lpop"),
		"brpop":                                 popped("rpop"),
		"bzpopmin":                              popped("zpopmin"),
		"bzpopmax":                              popped("zpopmax"),
		"lmpop blmpop zmpop bzmpop":             poppedAsTold,
		"lmove blmove rpoplpush brpoplpush":     moved,
		"smove":                                 memberMoved,
		"hset hmset":                            func(d *change) bool { return d.fields(d.Args[2:], 2) },
		"hsetnx hincrby hincrbyfloat":           func(d *change) bool { return d.fields(d.Args[2:3], 1) },
		"hdel":                                  func(d *change) bool { return d.fields(d.Args[2:], 1) },
		"hsetex":                                listedFields(2),
		"hgetex hgetdel hpersist":               listedFields(1),
		"hexpire hpexpire hexpireat hpexpireat": listedFields(1),
		"xtrim":                                 trimmed,
		"xreadgroup":                            delivered,
		"xclaim xautoclaim":                     claimed,
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = describe
		}
	}
	return all
}()

// extent is what describers need to know of a value as it was.
type extent struct {
	valueType keyspace.Type
	length    int
	// pending counts the pending entries of a stream's first maxGroups groups.
	pending int
}

const maxGroups = 32

func measure(e keyspace.Entry) extent {
	x := extent{valueType: e.Type}
	switch e.Type {
	case keyspace.List:
		x.length = list.Of(e).Len()
	case keyspace.ZSet:
		x.length = zset.Of(e).Len()
	case keyspace.Hash:
		x.length = hash.Len(e)
	case keyspace.Stream:
		s, groups := e.Object.(*stream.Stream), 0
		x.length = s.Len()
		s.Groups(func(g *stream.Group) bool {
			x.pending += g.PendingCount()
			groups++
			return groups < maxGroups
		})
	}
	return x
}

// change is what a command has done to one large value.
type change struct {
	*engine.Call
	key    []byte
	before extent
	after  keyspace.Entry

	frames  []byte
	tooLong bool
}

// add adds an edit, and reports whether there was room for it.
func (d *change) add(args ...[]byte) bool {
	size := len(d.frames)
	for _, arg := range args {
		size += len(arg)
	}
	d.tooLong = d.tooLong || size > maxEditBytes
	if !d.tooLong {
		d.frames = appendFrame(d.frames, "do", args...)
	}
	return !d.tooLong
}

// do adds an edit whose first argument is the key.
func (d *change) do(name string, args ...[]byte) bool {
	return d.add(append([][]byte{[]byte(name), d.key}, args...)...)
}

func decimal[T ~int | ~int64](n T) []byte { return strconv.AppendInt(nil, int64(n), 10) }

func repeated(d *change) bool { return d.add(d.Args...) }

func rescheduled(d *change) bool {
	if d.after.Deadline == 0 {
		return d.do("persist")
	}
	return d.do("pexpireat", decimal(d.after.Deadline))
}

func popped(name string) describer {
	return func(d *change) bool { return d.do(name, decimal(d.before.length-measure(d.after).length)) }
}

// poppedAsTold is for the commands that end in a side, and perhaps COUNT and a number.
func poppedAsTold(d *change) bool {
	pops := map[string]string{"left": "lpop", "right": "rpop", "min": "zpopmin", "max": "zpopmax"}
	name, found := pops[strings.ToLower(string(d.Args[len(d.Args)-1]))]
	if !found {
		name, found = pops[strings.ToLower(string(d.Args[len(d.Args)-3]))]
	}
	return found && popped(name)(d)
}

func moved(d *change) bool {
	fromLeft, toLeft := false, true
	if strings.HasSuffix(d.Spec.Name, "lmove") {
		fromLeft, toLeft = resp.Is(d.Args[3], "left"), resp.Is(d.Args[4], "left")
	}
	switch source, l := bytes.Equal(d.key, d.Args[1]), list.Of(d.after); {
	case source && fromLeft:
		return d.do("lpop")
	case source:
		return d.do("rpop")
	case toLeft:
		return d.do("lpush", l.At(0))
	default:
		return d.do("rpush", l.At(l.Len()-1))
	}
}

func memberMoved(d *change) bool {
	if bytes.Equal(d.key, d.Args[1]) {
		return d.do("srem", d.Args[3])
	}
	return d.do("sadd", d.Args[3])
}

// fields describes every stride-th of the names as it is now. The command itself would not do,
// since a mirror may have let a field die that lived on here.
func (d *change) fields(names [][]byte, stride int) bool {
	for i := 0; i < len(names) && !d.tooLong; i += stride {
		f, found := hash.Get(d.after, names[i])
		if !found {
			d.do("hdel", names[i])
			continue
		}
		d.do("hset", names[i], f.Value)
		if f.Deadline != 0 {
			d.do("hpexpireat", decimal(f.Deadline), []byte("fields"), []byte("1"), names[i])
		}
	}
	return true
}

// listedFields is for the commands that have FIELDS, a count and the names after their options.
func listedFields(stride int) describer {
	return func(d *change) bool {
		rest := d.Args[2:]
		i := slices.IndexFunc(rest, func(arg []byte) bool { return resp.Is(arg, "fields") })
		if i < 0 || i+1 == len(rest) {
			return false
		}
		count, _ := resp.ParseInt(rest[i+1])
		names := rest[i+2:]
		return int64(len(names)) == count*int64(stride) && d.fields(names, stride)
	}
}
