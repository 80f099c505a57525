package fsmtest

func init() {
	register(family{
		name: "pubsub",
		rules: []rule{
			{syntax: "PUBLISH <value> <value>"},
			{syntax: "SPUBLISH <value> <value>"},
		},
	})
}
