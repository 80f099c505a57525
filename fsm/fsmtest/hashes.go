package fsmtest

const (
	fieldList = " FIELDS (1 <hash-field>|2 <hash-field> <hash-field>|3 <hash-field> <hash-field> <hash-field>)"
	fieldPair = " <hash-field> <value>"
	// lastFieldDeadlines are on both sides of the latest deadline that a field may have.
	lastFieldDeadlines = "70368744177663|70368744177664|9223372036854775807"
)

// sameShape suits elements picked at random: there are as many, in the same kind of reply.
func sameShape(want, got Reply) bool {
	return sameKind(want, got) && len(want.Items) == len(got.Items) &&
		(len(want.Items) == 0 || sameShape(want.Items[0], got.Items[0]))
}

func init() {
	register(family{
		name:      "hashes",
		valueType: "hash",
		dump: []rule{
			{syntax: "HGETALL <same>", agree: unordered(2)},
			{syntax: "HPEXPIRETIME <same> FIELDS 8 f0 f1 f2 f3 f4 f5 f6 f7", agree: within(10_000)},
		},
		settings: map[string]string{"hash-max-listpack-entries": "6", "hash-max-listpack-value": "100"},
		words: map[string]word{
			"hash-field": func(g *Generator) string {
				if g.oneIn(10) {
					return value(g)
				}
				return "f" + g.between(0, 7)
			},
			"field-pattern": oneOf("*", "f*", "f[1-3]", "?", "*7", ""),
			// draws has no negative number so large that Redis would try to serve it.
			"draws": oneOf("0", "1", "2", "3", "7", "100", "-1", "-2", "-20", "4611686018427387904",
				"9223372036854775807"),
		},
		rules: []rule{
			{syntax: "HSET <hash> (" + fieldPair + ")...", weight: 60},
			{syntax: "HSET <hash> <hash-field> (<int>|<float>)"},
			{syntax: "HMSET <hash> (" + fieldPair + ")..."},
			{syntax: "HSETNX <hash>" + fieldPair},
			{syntax: "HINCRBY <hash> <hash-field> <int>"},
			{syntax: "HINCRBYFLOAT <hash> <hash-field> <float>"},
			{syntax: "HDEL <hash> <hash-field>..."},
			{syntax: "HGETDEL <hash>" + fieldList},
			{syntax: "DEL <hash>", weight: 5},

			{syntax: "HGET <hash> <hash-field>"},
			{syntax: "HMGET <hash> <hash-field>..."},
			{syntax: "HEXISTS <hash> <hash-field>"},
			{syntax: "HSTRLEN <hash> <hash-field>"},
			{syntax: "HLEN <hash>"},
			{syntax: "HGETALL <hash>", agree: unordered(2)},
			{syntax: "HKEYS <hash>", agree: unordered(1)},
			{syntax: "HVALS <hash>", agree: unordered(1)},
			{syntax: "HSCAN <hash> 0 [MATCH <field-pattern>] [NOVALUES] COUNT 100000",
				agree: finishedScan(1), intact: 2},
			{syntax: "HSCAN <hash> (0|4503599627370496|18446744073709551615) [COUNT <count>] [[TYPE hash]]",
				agree: sameKind},
			{syntax: "HRANDFIELD <hash> [<draws> [WITHVALUES]]", agree: sameShape, random: true, weight: 20},

			{syntax: "HSETEX <hash> [FNX|FXX] [" + deadline + "|KEEPTTL|EX 0|PXAT 1] FIELDS (1|2" + fieldPair + ")" +
				fieldPair, weight: 40},
			{syntax: "HSETEX <hash> (FNX|FXX|KEEPTTL|PERSIST|" + deadline + ")... FIELDS 1" + fieldPair},
			{syntax: "HGETEX <hash> [" + deadline + "|PERSIST|PERSIST|PX 0|EXAT 1]" + fieldList, weight: 20},
			{syntax: "HEXPIRE <hash> (<seconds>|<seconds>|0|70368744177) [NX|XX|GT|LT]" + fieldList},
			{syntax: "HPEXPIRE <hash> (<millis>|<millis>|<millis>|0|9223372036854775807) [NX|XX|GT|LT]" + fieldList},
			{syntax: "HEXPIREAT <hash> (<unix-seconds>|<unix-seconds>|0|70368744177|70368744178) [NX|XX|GT|LT]" +
				fieldList},
			{syntax: "HPEXPIREAT <hash> (<unix-millis>|<unix-millis>|1|(" + lastFieldDeadlines +
				")) [NX|XX|GT|LT]" + fieldList},
			{syntax: "HPERSIST <hash>" + fieldList},
			{syntax: "HTTL <hash>" + fieldList, agree: within(10)},
			{syntax: "HPTTL <hash>" + fieldList, agree: within(10_000)},
			{syntax: "HEXPIRETIME <hash>" + fieldList, agree: within(10)},
			{syntax: "HPEXPIRETIME <hash>" + fieldList, agree: within(10_000)},
		},
	})
}
