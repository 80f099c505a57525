package fsmtest

func init() {
	register(family{
		name: "pubsub",
		// The channel is never empty: PSUBSCRIBE * hears that one in Mayfly and not in Redis.
		rules: []rule{
			{syntax: "PUBLISH <key> <value>", intact: 1},
			{syntax: "SPUBLISH <key> <value>", intact: 1},
		},
	})
}
