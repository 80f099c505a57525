package fsmtest

// A feed's stream is often a key that other families use, so that it gets
// overwritten, moved and expired.
func init() {
	register(family{
		name: "feeds",
		rules: []rule{
			{syntax: "EXPIRE.FEED ADD (<stream>|<stream>|<key>) [MATCH <pattern>] [VALUES] [MAXLEN <count>]",
				own: true},
			{syntax: "EXPIRE.FEED DEL <key>", own: true, weight: 30},
			{syntax: "EXPIRE.FEED LIST", own: true, weight: 3},
			{syntax: "FEED ADD (changes|changes|<stream>|<key>) [MATCH <pattern>] " +
				"[EVENTS (all|all|set,del,flush|hexpired,expired)] [VALUES] [MAXLEN <count>]", own: true},
			{syntax: "FEED DEL (<stream>|<key>)", own: true, weight: 30},
			{syntax: "FEED LIST", own: true, weight: 3},
			{syntax: "PEXPIRE <key> <millis>", weight: 30},
			{syntax: "SET <key> <value> PX <millis>"},
			{syntax: "XRANGE <stream> - +"},
		},
	})
}
