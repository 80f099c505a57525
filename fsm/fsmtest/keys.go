package fsmtest

const expireCondition = " [NX|XX|GT|LT] [[XX|GT|LT]]"

func init() {
	register(family{
		name: "keys",
		words: map[string]word{
			"db": oneOf("0", "0", "1", "1", "15", "16", "2147483648"),
			// past also has the numbers that overflow once they are scaled.
			"past": oneOf("0", "-1", "-100000", "-9223372036854775", "-9223372036854776", "-9223372036854775808"),
		},
		rules: []rule{
			{syntax: "SET <key> <value>", weight: 60},
			{syntax: "EXPIRE <key> (<seconds>|<seconds>|<past>|9223372036854775)" + expireCondition},
			{syntax: "PEXPIRE <key> (<millis>|<millis>|<past>|9223372036854775807)" + expireCondition},
			{syntax: "EXPIREAT <key> (<unix-seconds>|<unix-seconds>|<past>|9223372036854776)" + expireCondition},
			{syntax: "PEXPIREAT <key> (<unix-millis>|<unix-millis>|<past>|1)" + expireCondition},
			{syntax: "EXPIRE.CUSTOM <key> <seconds> [CHANNEL <value>]", own: true},
			{syntax: "PERSIST <key>"},
			{syntax: "TTL <key>", agree: within(10)},
			{syntax: "PTTL <key>", agree: within(10_000)},
			{syntax: "EXPIRETIME <key>", agree: within(10)},
			{syntax: "PEXPIRETIME <key>", agree: within(10_000)},

			{syntax: "DEL <key>...", weight: 4},
			{syntax: "UNLINK <key>...", weight: 4},
			{syntax: "RENAME <key> <key>"},
			{syntax: "RENAMENX <key> <key>"},
			{syntax: "MOVE <key> <db>"},
			{syntax: "COPY <key> <key> [DB <db>] [REPLACE]", weight: 20},

			{syntax: "EXISTS <key>..."},
			{syntax: "TOUCH <key>..."},
			{syntax: "TYPE <key>"},
			{syntax: "OBJECT ENCODING <key>", agree: sameKind},
			{syntax: "OBJECT FREQ <key>", agree: sameKind, weight: 3},
			{syntax: "OBJECT IDLETIME <key>", agree: sameKind, weight: 3},
			{syntax: "OBJECT REFCOUNT <key>", agree: sameKind, weight: 3},
			{syntax: "MEMORY USAGE <key> [SAMPLES <count>]", agree: sameKind},

			{syntax: "KEYS <pattern>", agree: unordered(1)},
			{syntax: "SCAN 0 [MATCH <pattern>] [TYPE (string|HASH|list|nothing)] COUNT 100000",
				agree: finishedScan(1), intact: 1},
			{syntax: "SCAN (0|4503599627370496|18446744073709551615) [COUNT <count>] [[NOVALUES]]", agree: sameKind},
			{syntax: "RANDOMKEY", agree: sameKind, random: true},
			{syntax: "DBSIZE"},
			{syntax: "SWAPDB <db> <db>", weight: 3},
			{syntax: "FLUSHDB [SYNC|ASYNC]", weight: 1},
			{syntax: "FLUSHALL [SYNC|ASYNC]", weight: 1},
		},
	})
}
