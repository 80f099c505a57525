package fsmtest

const deadline = "EX <seconds>|PX <millis>|EXAT <unix-seconds>|PXAT <unix-millis>"

func init() {
	register(family{
		name:      "strings",
		valueType: "string",
		dump:      []rule{{syntax: "GET <same>"}},
		words: map[string]word{
			// Long enough to become a blob, and to cross one of its chunks.
			"long-text": func(g *Generator) string { return g.text(2000 + g.rand.IntN(4000)) },
			// The digest of "a", which is a common value, in both cases; and of nothing in particular.
			"digest": oneOf("e6c632b61e964e1f", "E6C632B61E964E1F", "0123456789abcdef", "short"),
			"offset": func(g *Generator) string {
				if g.oneIn(8) {
					return g.pick("4095", "4096", "16380", "536870912", "9223372036854775807")
				}
				return g.between(-1, 30)
			},
		},
		rules: []rule{
			{syntax: "GET <string>", weight: 30},
			{syntax: "MGET <key>..."},
			{syntax: "GETEX <string> [" + deadline + "|PERSIST|EXAT 1]"},
			{syntax: "GETEX <string> (" + deadline + "|PERSIST|KEEPTTL|NX)...", weight: 3},
			{syntax: "GETDEL <string>"},
			{syntax: "DELEX <string> [IFEQ <value>|IFNE <value>]", own: true},
			{syntax: "DELEX <string> (IFDEQ|IFDNE) <digest>", own: true},
			{syntax: "DIGEST <string>", own: true, weight: 5},
			{syntax: "DELIFEQ <string> <value>", own: true},

			{syntax: "SET <string> <value> [NX|XX] [GET] [" + deadline + "|KEEPTTL]", weight: 40},
			{syntax: "SET <string> <value> (NX|XX|GET|KEEPTTL|PERSIST|" + deadline + ")..."},
			{syntax: "SET <string> <value> IFEQ <value> [GET] [" + deadline + "|KEEPTTL]", own: true},
			{syntax: "SET <string> (<int>|<float>|<long-text>)", weight: 20},
			{syntax: "SET <string> <value> (IFNE <value>|IFDEQ <digest>|IFDNE <digest>) [GET] [KEEPTTL]", own: true},
			{syntax: "MSETEX (1|2 <string> <value>) <string> <value> [NX|XX] [" + deadline + "|KEEPTTL]", own: true},
			{syntax: "SETNX <string> <value>"},
			{syntax: "SETEX <string> <seconds> <value>"},
			{syntax: "PSETEX <string> <millis> <value>"},
			{syntax: "GETSET <string> <value>"},
			{syntax: "MSET (<string> <value>)..."},
			{syntax: "MSETNX (<string> <value>)..."},

			{syntax: "INCR <string>"},
			{syntax: "DECR <string>"},
			{syntax: "INCRBY <string> <int>"},
			{syntax: "DECRBY <string> <int>"},
			{syntax: "INCRBYFLOAT <string> <float>", weight: 30},
			{syntax: "INCREX <string> [BYINT <int>] [LBOUND <int>] [UBOUND <int>] [SATURATE] " +
				"[(" + deadline + ") [ENX]|PERSIST]", own: true},
			{syntax: "INCREX <string> BYFLOAT <float> [LBOUND <float>] [UBOUND <float>] [SATURATE]", own: true},
			{syntax: "CL.THROTTLE <string> (<count>|<int>) (<count>|<int>) (<count>|<int>) [<count>|<int>]", own: true},

			{syntax: "STRLEN <string>"},
			{syntax: "GETRANGE <string> <index> <index>", weight: 20},
			{syntax: "SUBSTR <string> (<index>|<offset>) (<index>|<offset>)"},
			{syntax: "APPEND <string> (<value>|<value>|<long-text>)"},
			{syntax: "SETRANGE <string> <offset> <value>"},
			{syntax: "LCS <string> <string> [LEN] [IDX] [MINMATCHLEN <index>] [WITHMATCHLEN]", weight: 20},
		},
	})
}
