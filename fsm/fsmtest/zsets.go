package fsmtest

import (
	"slices"
	"strconv"
	"strings"
)

const (
	scoreRange = " <score-bound> <score-bound>"
	lexRange   = " <lex-bound> <lex-bound>"
	// Redis reads a large set from the wrong end when the offset is negative.
	rangeLimit = " [LIMIT (0|0|1|2|9223372036854775807) (<index>|<count>)]"
	// Ranges of strings are defined only where all scores are equal.
	evenSet = "DEL <zset> ; ZADD <same> (0 <zmember>)... (0 <zmember>)... (0 <zmember>)... ; "
	// Later steps are compared exactly, so these scores have one spelling.
	afterAdd  = "DEL <zset> ; ZADD <same> ((1|2|-0.5|inf) <zmember>)... ; "
	operand   = " (<zset>|<zset>|<zset>|<set>)"
	aggregate = " [AGGREGATE (SUM|min|MAX)]"
	operands  = " (1" + operand + "|2" + operand + operand + "|3" + operand + operand + operand + ")"
	weighted  = " (1" + operand + " [WEIGHTS <score>]|2" + operand + operand + " [WEIGHTS <score> <score>]|3" +
		operand + operand + operand + " [WEIGHTS <score> <score> <score>])" + aggregate
)

func score(g *Generator) string {
	if g.oneIn(4) {
		return float(g)
	}
	return g.between(-3, 6)
}

func zmember(g *Generator) string {
	if g.oneIn(15) {
		return value(g)
	}
	return g.pick("a", "b", "c", "d", "aa", "ab", "", "1", "2", "3", "10", "\xff")
}

// sameScores lets Redis spell a score with 16 digits or more where Mayfly has
// another spelling of the same double: Redis's is not always the shortest.
func sameScores(want, got Reply) bool {
	if !sameKind(want, got) || !slices.EqualFunc(want.Items, got.Items, sameScores) {
		return false
	}
	a, errA := strconv.ParseFloat(want.Text, 64)
	b, errB := strconv.ParseFloat(got.Text, 64)
	long := len(strings.TrimLeft(want.Text, "-0.")) >= 16
	return want.Text == got.Text || want.Kind != ':' && errA == nil && errB == nil && a == b && long
}

func sameScoreScan(want, got Reply) bool {
	return finishedScan(2)(want, got) ||
		len(want.Items) == 2 && len(got.Items) == 2 && sameScores(want.Items[1].Sorted(2), got.Items[1].Sorted(2))
}

func init() {
	register(family{
		name:      "zsets",
		valueType: "zset",
		dump: []rule{
			{syntax: "ZRANGE <same> 0 -1 WITHSCORES", agree: sameScores}, {syntax: "OBJECT ENCODING <same>"},
		},
		settings: map[string]string{"zset-max-listpack-entries": "6"},
		words: map[string]word{
			"score":   score,
			"zmember": zmember,
			"score-bound": func(g *Generator) string {
				return g.pick("", "", "(") + g.pick(score(g), score(g), "-inf", "+inf")
			},
			"lex-bound": func(g *Generator) string {
				if g.oneIn(20) {
					return g.pick("", "a", "-a", "++")
				}
				return g.pick("-", "+", "["+zmember(g), "["+zmember(g), "("+zmember(g))
			},
		},
		rules: []rule{
			{syntax: "ZADD <zset> (<score> <zmember>)... [(<score> <zmember>)...]", weight: 120},
			{syntax: "ZADD <zset> [NX|XX] [GT|LT] [CH] (<score> <zmember>)...", weight: 30},
			{syntax: "ZADD <zset> [NX|XX] [GT|LT] INCR <score> <zmember>", weight: 20, agree: sameScores},
			{syntax: "ZADD <zset> (NX|XX|GT|LT|CH|INCR)... (<score> <zmember>)...", weight: 5, agree: sameScores},
			{syntax: "ZINCRBY <zset> (<score>|inf|-inf) <zmember>", agree: sameScores},
			{syntax: "ZREM <zset> <zmember>..."},
			{syntax: "ZREMRANGEBYRANK <zset> <index> <index>"},
			{syntax: "ZREMRANGEBYSCORE <zset>" + scoreRange},

			{syntax: "ZCARD <zset>"},
			{syntax: "ZSCORE <zset> <zmember>", agree: sameScores},
			{syntax: "ZMSCORE <zset> <zmember>...", agree: sameScores},
			{syntax: "ZRANK <zset> <zmember> [WITHSCORE]", agree: sameScores},
			{syntax: "ZREVRANK <zset> <zmember> [WITHSCORE]", agree: sameScores},
			{syntax: "ZCOUNT <zset>" + scoreRange},
			{syntax: "ZRANDMEMBER <zset> [<draws> [WITHSCORES]]", agree: sameShape, random: true},
			{syntax: "ZSCAN <zset> 0 [MATCH (*|a*|?)] COUNT 100000", agree: sameScoreScan, intact: 2},
			{syntax: "ZSCAN <zset> (0|4503599627370496) [COUNT <count>] [[NOVALUES]]", agree: sameKind},

			{syntax: "ZRANGE <zset> <index> <index> [REV] [WITHSCORES] [[[LIMIT 1 (-1|1)]]]", weight: 20,
				agree: sameScores},
			{syntax: "ZREVRANGE <zset> <index> <index> [WITHSCORES] [[[REV|BYSCORE]]]", agree: sameScores},
			{syntax: "ZRANGE <zset>" + scoreRange + " BYSCORE [REV] [WITHSCORES]", agree: sameScores},
			{syntax: "ZRANGEBYSCORE <zset>" + scoreRange + " [WITHSCORES]", agree: sameScores},
			{syntax: "ZREVRANGEBYSCORE <zset>" + scoreRange + " [WITHSCORES]", agree: sameScores},
			{syntax: "ZRANGESTORE <zset> <zset> (<index> <index>|" + scoreRange + " BYSCORE) [REV] [[[WITHSCORES]]]"},
			{syntax: "ZCARD <zset> ; (ZRANGEBYSCORE|ZREVRANGEBYSCORE) <same>" + scoreRange + rangeLimit, weight: 20},
			{syntax: "ZCARD <zset> ; ZRANGESTORE <zset> <same>" + scoreRange + " BYSCORE [REV]" + rangeLimit},

			{syntax: evenSet + "ZLEXCOUNT <same>" + lexRange + " ; ZREMRANGEBYLEX <same>" + lexRange, intact: 1},
			{syntax: evenSet + "ZRANGEBYLEX <same>" + lexRange + rangeLimit + " ; ZREVRANGEBYLEX <same>" + lexRange +
				rangeLimit, intact: 1},
			{syntax: evenSet + "(ZRANGE|ZRANGESTORE <zset>) <same>" + lexRange + " BYLEX [REV] [[WITHSCORES]]" +
				rangeLimit, intact: 1},
			{syntax: "ZRANGEBYLEX <zset>" + lexRange + rangeLimit, agree: sameKind, weight: 5},
			{syntax: "ZREMRANGEBYLEX <zset>" + lexRange, own: true},

			{syntax: "ZUNION" + weighted + " [WITHSCORES]", agree: sameScores},
			{syntax: "ZINTER" + weighted + " [WITHSCORES]", agree: sameScores},
			{syntax: "ZDIFF" + operands + " [WITHSCORES] [[[AGGREGATE MIN]]]", agree: sameScores},
			{syntax: "ZINTERCARD" + operands + " [LIMIT (<count>|<int>)]"},
			{syntax: "ZUNIONSTORE <zset>" + weighted},
			{syntax: "ZINTERSTORE <zset>" + weighted},
			{syntax: "ZDIFFSTORE <zset>" + operands, weight: 5},

			{syntax: "ZPOPMIN <zset> [<count>|<index>]", agree: sameScores},
			{syntax: "ZPOPMAX <zset> [<count>|<index>]", agree: sameScores},
			{syntax: "ZMPOP (1 <zset>|2 <zset> <zset>|<int> <zset>) (MIN|MAX) [COUNT (<count>|<int>)]",
				agree: sameScores},
			{syntax: afterAdd + "BZPOPMIN [nothing|<list>] <same> <pop-timeout>", intact: 1, weight: 5},
			{syntax: afterAdd + "BZPOPMAX [nothing|<list>] <same> <pop-timeout>", intact: 1, weight: 5},
			{syntax: afterAdd + "BZMPOP <pop-timeout> (1|2 nothing|0) <same> (MIN|MAX|MID) [COUNT <count>]",
				intact: 1, weight: 5},
		},
	})
}
