// Package zsets holds the sorted-set commands, and the few operations on a
// stored sorted set that other families build on.
package zsets

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/data/lists"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/zset"
)

const (
	read   = command.Read
	write  = command.Write
	stores = command.Write | command.Grows
	fast   = command.Fast
	blocks = command.Blocking
)

var (
	firstKey         = command.FirstKey
	countedKeys      = command.Keys{Find: command.Counted(1)}
	targetAndCounted = command.Keys{First: 1, Last: 1, Step: 1, Find: command.Counted(2)}
)

var valueType = &engine.ValueType{
	Type:   keyspace.ZSet,
	Decode: zset.Decode,
	Encoding: func(e keyspace.Entry) string {
		if e.Object != nil {
			return "skiplist"
		}
		return "listpack"
	},
}

// Family declares the commands.
var Family = &engine.Family{Group: command.SortedSet, Value: valueType, Commands: []engine.Command{
	{Name: "zadd", Arity: -4, Flags: stores | fast, Keys: firstKey, Run: zadd,
		Summary: "Adds members to a sorted set, or changes their scores."},
	{Name: "zincrby", Arity: 4, Flags: stores | fast, Keys: firstKey, Run: zincrby,
		Summary: "Adds a number to a member's score."},
	{Name: "zrem", Arity: -3, Flags: write | fast, Keys: firstKey, Run: zrem,
		Summary: "Removes members from a sorted set."},
	{Name: "zremrangebyrank", Arity: 4, Flags: write, Keys: firstKey, Run: byRank.remove,
		Summary: "Removes the members between two ranks."},
	{Name: "zremrangebyscore", Arity: 4, Flags: write, Keys: firstKey, Run: byScore.remove,
		Summary: "Removes the members between two scores."},
	{Name: "zremrangebylex", Arity: 4, Flags: write, Keys: firstKey, Run: byLex.remove,
		Summary: "Removes the members between two strings."},

	{Name: "zcard", Arity: 2, Flags: read | fast, Keys: firstKey, Run: zcard,
		Summary: "Counts a sorted set's members."},
	{Name: "zscore", Arity: 3, Flags: read | fast, Keys: firstKey, Run: zscore,
		Summary: "Reads a member's score."},
	{Name: "zmscore", Arity: -3, Flags: read | fast, Keys: firstKey, Run: zmscore,
		Summary: "Reads several members' scores."},
	{Name: "zrank", Arity: -3, Flags: read | fast, Keys: firstKey, Run: lowest.rank,
		Summary: "Gives a member's place, counting from the lowest score."},
	{Name: "zrevrank", Arity: -3, Flags: read | fast, Keys: firstKey, Run: highest.rank,
		Summary: "Gives a member's place, counting from the highest score."},
	{Name: "zcount", Arity: 4, Flags: read | fast, Keys: firstKey, Run: byScore.count,
		Summary: "Counts the members between two scores."},
	{Name: "zlexcount", Arity: 4, Flags: read | fast, Keys: firstKey, Run: byLex.count,
		Summary: "Counts the members between two strings."},
	{Name: "zrandmember", Arity: -2, Flags: read, Keys: firstKey, Run: zrandmember,
		Summary: "Picks members at random."},
	{Name: "zscan", Arity: -3, Flags: read, Keys: firstKey, Run: zscan,
		Summary: "Walks a sorted set a few members at a time."},

	{Name: "zrange", Arity: -4, Flags: read, Keys: firstKey, Run: query{open: true}.reply,
		Summary: "Reads the members between two ranks, scores or strings."},
	{Name: "zrangestore", Arity: -5, Flags: stores, Keys: command.TwoKeys, Run: zrangestore,
		Summary: "Stores what ZRANGE would read."},
	{Name: "zrevrange", Arity: -4, Flags: read, Keys: firstKey, Run: query{reverse: true}.reply,
		Summary: "Reads the members between two ranks, highest first."},
	{Name: "zrangebyscore", Arity: -4, Flags: read, Keys: firstKey, Run: query{by: byScore}.reply,
		Summary: "Reads the members between two scores."},
	{Name: "zrevrangebyscore", Arity: -4, Flags: read, Keys: firstKey, Run: query{by: byScore, reverse: true}.reply,
		Summary: "Reads the members between two scores, highest first."},
	{Name: "zrangebylex", Arity: -4, Flags: read, Keys: firstKey, Run: query{by: byLex}.reply,
		Summary: "Reads the members between two strings."},
	{Name: "zrevrangebylex", Arity: -4, Flags: read, Keys: firstKey, Run: query{by: byLex, reverse: true}.reply,
		Summary: "Reads the members between two strings, last first."},

	{Name: "zunion", Arity: -3, Flags: read, Keys: countedKeys, Run: union.reply,
		Summary: "Reads the members that are in any of several sets."},
	{Name: "zinter", Arity: -3, Flags: read, Keys: countedKeys, Run: intersection.reply,
		Summary: "Reads the members that are in all of several sets."},
	{Name: "zdiff", Arity: -3, Flags: read, Keys: countedKeys, Run: difference.reply,
		Summary: "Reads the members of one set that are in none of the others."},
	{Name: "zintercard", Arity: -3, Flags: read, Keys: countedKeys, Run: zintercard,
		Summary: "Counts the members that are in all of several sets."},
	{Name: "zunionstore", Arity: -4, Flags: stores, Keys: targetAndCounted, Run: union.store,
		Summary: "Stores what ZUNION would read."},
	{Name: "zinterstore", Arity: -4, Flags: stores, Keys: targetAndCounted, Run: intersection.store,
		Summary: "Stores what ZINTER would read."},
	{Name: "zdiffstore", Arity: -4, Flags: stores, Keys: targetAndCounted, Run: difference.store,
		Summary: "Stores what ZDIFF would read."},

	{Name: "zpopmin", Arity: -2, Flags: write | fast, Keys: firstKey, Run: lowest.pop,
		Summary: "Takes the members with the lowest scores."},
	{Name: "zpopmax", Arity: -2, Flags: write | fast, Keys: firstKey, Run: highest.pop,
		Summary: "Takes the members with the highest scores."},
	{Name: "zmpop", Arity: -4, Flags: write, Keys: countedKeys, Run: zmpop,
		Summary: "Takes members from the first of several sorted sets that has any."},
	{Name: "bzpopmin", Arity: -3, Flags: write | fast | blocks, Keys: lists.KeysThenTimeout, Run: lowest.blockingPop,
		Summary: "Takes the lowest member of one of several sorted sets, waiting until there is one."},
	{Name: "bzpopmax", Arity: -3, Flags: write | fast | blocks, Keys: lists.KeysThenTimeout, Run: highest.blockingPop,
		Summary: "Takes the highest member of one of several sorted sets, waiting until there is one."},
	{Name: "bzmpop", Arity: -5, Flags: write | blocks, Keys: command.Keys{Find: command.Counted(2)}, Run: zmpop,
		Summary: "ZMPOP that waits for a member."},
}}
