package acl

import (
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
)

// CheckAtLevelOne is Check for a script in a cluster at level 1, where all of a
// command's keys need the same access, and its categories follow from its row alone.
func (u *User) CheckAtLevelOne(spec *command.Spec, args [][]byte) *Denial {
	return u.check(spec, args, true)
}

// blindWrites reveal nothing of a value. Other writes need read access as well.
var blindWrites = strings.Fields(`set setex psetex setnx mset msetnx append setrange del unlink expire pexpire expireat
	pexpireat persist restore lpush rpush lpushx rpushx linsert lset lrem ltrim sadd srem hset hmset hsetnx hdel
	zadd zrem zremrangebyrank zremrangebyscore zremrangebylex xadd xdel xtrim pfadd geoadd`)

func accessAtLevelOne(spec *command.Spec, args [][]byte) access {
	reveals := func(arg []byte) bool { return resp.Is(arg, "get") || resp.Is(arg, "ifeq") }
	switch {
	case !spec.Replicated():
		return read
	case slices.Contains(blindWrites, spec.Name) && (spec.Name != "set" || !slices.ContainsFunc(args[3:], reveals)):
		return write
	}
	return read | write
}
