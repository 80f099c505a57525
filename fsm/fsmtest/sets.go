package fsmtest

func init() {
	register(family{
		name:      "sets",
		valueType: "set",
		dump:      []rule{{syntax: "SMEMBERS <same>", agree: unordered(1)}},
		settings:  map[string]string{"set-max-intset-entries": "9", "set-max-listpack-entries": "7"},
		words: map[string]word{
			"set-member": func(g *Generator) string {
				switch g.rand.IntN(12) {
				case 0:
					return value(g)
				case 1:
					return g.pick("a", "b", "07", "+1")
				}
				return g.between(-3, 11)
			},
		},
		rules: []rule{
			{syntax: "SADD <set> <set-member>...", weight: 80},
			{syntax: "SREM <set> <set-member>...", weight: 20},
			{syntax: "SMOVE <set> <set> <set-member>", weight: 20},
			{syntax: "SPOP <set> [<count>] ; DEL <same>", agree: sameShape, random: true, intact: 1},
			{syntax: "SPOP <set> [<count>]", random: true, own: true},

			{syntax: "SCARD <set>"},
			{syntax: "SISMEMBER <set> <set-member>"},
			{syntax: "SMISMEMBER <set> <set-member>..."},
			{syntax: "SMEMBERS <set>", agree: unordered(1)},
			{syntax: "SSCAN <set> 0 [MATCH (*|1*|-?|a)] COUNT 100000", agree: finishedScan(1), intact: 2},
			{syntax: "SSCAN <set> (0|4503599627370496|18446744073709551615) [COUNT <count>] [[NOVALUES]]",
				agree: sameKind},
			{syntax: "SRANDMEMBER <set> [<draws>]", agree: sameShape, random: true},

			{syntax: "SINTER <set>...", agree: unordered(1)},
			{syntax: "SUNION <set>...", agree: unordered(1)},
			{syntax: "SDIFF <set>...", agree: unordered(1)},
			{syntax: "SINTERSTORE <set> <set>...", weight: 5},
			{syntax: "SUNIONSTORE <set> <set>..."},
			{syntax: "SDIFFSTORE <set> <set>...", weight: 5},
			{syntax: "SINTERCARD (1 <set>|2 <set> <set>|3 <set> <set> <set>) [LIMIT <count>]"},
		},
	})
}
