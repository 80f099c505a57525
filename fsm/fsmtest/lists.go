package fsmtest

const listEnd = " (LEFT|RIGHT)"

// Damage could turn a timeout into 0, which waits for ever, so a blocking
// command is always a later step. Most follow a push, since Redis can take a
// tenth of a second to notice a timeout.
const afterPush = "RPUSH <list> <element>... ; "

func init() {
	register(family{
		name:      "lists",
		valueType: "list",
		dump:      []rule{{syntax: "LRANGE <same> 0 -1"}},
		settings:  map[string]string{"list-max-listpack-size": "6"},
		words: map[string]word{
			"element": func(g *Generator) string {
				switch {
				case g.oneIn(40):
					return g.text(1000 + g.rand.IntN(4000)) // a few of these fill a chunk
				case g.oneIn(4):
					return value(g)
				}
				return g.pick("a", "b", "c", "1")
			},
			// Redis's LSET overflows on an index near the largest integer, and sets some element.
			"near-index": func(g *Generator) string { return g.between(-12, 12) },
			"pop-timeout": func(g *Generator) string {
				if g.oneIn(5) {
					return g.pick("-1", "-0.5", "soon", "", "nan", "inf", "-inf", "1e17",
						"9223372036854775807", "1e5000")
				}
				return g.pick("0.001", "1e-9", "0x.01")
			},
		},
		rules: []rule{
			{syntax: "LPUSH <list> <element>...", weight: 30},
			{syntax: "RPUSH <list> <element>... [<element>...]", weight: 30},
			{syntax: "LPUSHX <list> <element>..."},
			{syntax: "RPUSHX <list> <element>..."},
			{syntax: "LINSERT <list> (BEFORE|after) <element> <element>", weight: 20},
			{syntax: "LSET <list> <near-index> <element>", intact: 2, weight: 20},
			{syntax: "LREM <list> (<index>|0|1|-1) <element>", weight: 20},
			{syntax: "LTRIM <list> (<index> <index>|1 -2)"},

			{syntax: "LLEN <list>"},
			{syntax: "LINDEX <list> <index>"},
			{syntax: "LRANGE <list> <index> <index>", weight: 20},
			{syntax: "LPOS <list> <element> [RANK (<index>|-1|2)] [COUNT (<count>|<int>)] [MAXLEN (<count>|<int>)]",
				weight: 30},

			{syntax: "LPOP <list> [<count>|<index>]"},
			{syntax: "RPOP <list> [<count>|<index>]"},
			{syntax: "LMPOP (1 <list>|2 <list> <list>|<int> <list>)" + listEnd +
				" [COUNT (<count>|<int>)] [[[COUNT 1]]]"},
			{syntax: "LMOVE <list> <list>" + listEnd + listEnd},
			{syntax: "RPOPLPUSH <list> <list>"},

			{syntax: afterPush + "BLPOP [<list>] <same> <pop-timeout>", intact: 2, weight: 5},
			{syntax: afterPush + "BRPOP [<list>] <same> <pop-timeout>", intact: 2, weight: 5},
			{syntax: afterPush + "BLMPOP <pop-timeout> (1|2 <list>|0) <same> (LEFT|RIGHT|UP) [COUNT <count>]",
				intact: 2, weight: 5},
			{syntax: afterPush + "BLMOVE <same> <list> (LEFT|RIGHT|UP)" + listEnd + " <pop-timeout>",
				intact: 2, weight: 5},
			{syntax: afterPush + "BRPOPLPUSH <same> <list> <pop-timeout>", intact: 2, weight: 5},
			{syntax: "LLEN <list> ; (BLPOP <list>|BLMOVE <list> <list> LEFT LEFT) <pop-timeout>", weight: 1},
		},
	})
}
