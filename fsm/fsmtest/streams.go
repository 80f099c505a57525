package fsmtest

import "strconv"

const (
	streamTrim = "(MAXLEN [=|~] <stream-length>|MINID [=|~] <id>|" +
		"MAXLEN ~ <stream-length> LIMIT <count>|MINID ~ <id> LIMIT <count>)"
	streamPairs = " (a <value>|a <value>|a <value> b <value>|(<value> <value>)...)"
	deleteMode  = "(KEEPREF|DELREF|ACKED)"
	countedIDs  = "IDS (1 <id>|3 <id> <id> <id>)"
	// A live test's idle times are all far below longIdle.
	longIdle = "100000000"
)

func init() {
	register(family{
		name:      "streams",
		valueType: "stream",
		settings:  map[string]string{"stream-node-max-entries": "4"},
		words: map[string]word{
			"id":            streamID,
			"new-id":        newStreamID,
			"bound":         streamBound,
			"group":         oneOf("g", "g", "g", "g", "h", "\x00\xff"),
			"consumer":      oneOf("ann", "ann", "bob", "", "\xff\r\n"),
			"stream-length": oneOf("0", "2", "5", "9", "14", "30", "1000", "9223372036854775807"),
			"min-idle": func(g *Generator) string {
				return g.either(g.pick("0", "0", "-5", longIdle), g.between(0, 200))
			},
			"block": oneOf("1", "1", "1", "-1", "9223372036854775807"),
		},
		dump: []rule{{syntax: "XINFO STREAM <same> FULL COUNT 0", agree: streamReport}},
		rules: []rule{
			{syntax: "XADD <stream> <new-id>" + streamPairs, weight: 120},
			{syntax: "XADD <stream> [NOMKSTREAM] [" + streamTrim + "] [[[LIMIT <count>]]] <new-id>" + streamPairs,
				weight: 20},
			// Two servers' clocks differ, so a live test cannot keep these entries.
			{syntax: "XADD stream:clock [" + streamTrim + "] *" + streamPairs + " ; DEL stream:clock", agree: sameKind,
				intact: 1, weight: 3},
			{syntax: "XADD <stream> [" + streamTrim + "] *" + streamPairs, own: true, weight: 3},
			{syntax: "XTRIM <stream> " + streamTrim + " [[[LIMIT <count>]]]"},
			{syntax: "XDEL <stream> <id>...", weight: 15},
			{syntax: "XSETID <stream> <id> [ENTRIESADDED <stream-length>] [MAXDELETEDID <id>]", weight: 6},
			{syntax: "DEL <stream>", weight: 2},

			{syntax: "XLEN <stream>", weight: 3},
			{syntax: "XRANGE <stream> (-|<bound>) (+|<bound>) [COUNT <index>]"},
			{syntax: "XREVRANGE <stream> (+|<bound>) (-|<bound>) [COUNT <index>]"},
			{syntax: "XREAD [COUNT <index>] [[[NOACK|GROUP g c]]] STREAMS <stream> (<id>|<id>|$|+|>)"},
			{syntax: "XREAD [COUNT <index>] STREAMS <stream> <stream> (<id>|$|+) (<id>|$|+)"},
			// Damage could make the timeout endless.
			{syntax: "XREAD BLOCK <block> STREAMS <stream> (<id>|+)", intact: 2, weight: 1},

			{syntax: "XGROUP CREATE <stream> <group> (0|0|$|<id>) [MKSTREAM] [[ENTRIESREAD <index>]]", weight: 25},
			{syntax: "XGROUP SETID <stream> <group> (0|$|<id>|<bound>) [ENTRIESREAD <index>]", weight: 6},
			{syntax: "XGROUP DESTROY <stream> <group>", weight: 2},
			{syntax: "XGROUP CREATECONSUMER <stream> <group> <consumer>", weight: 3},
			{syntax: "XGROUP DELCONSUMER <stream> <group> <consumer>", weight: 3},
			{syntax: "XREADGROUP GROUP <group> <consumer> [COUNT <count>] [[NOACK]] STREAMS <stream> (>|>|>|0|<id>)",
				weight: 40},
			{syntax: "XREADGROUP [COUNT <index>] GROUP <group> <consumer> STREAMS <stream> <stream> " +
				"(>|0) (>|>|<id>|$|+)"},
			{syntax: "XREADGROUP BLOCK <block> GROUP <group> <consumer> STREAMS <stream> >", intact: 2, weight: 1},
			{syntax: "XACK <stream> <group> <id>..."},
			{syntax: "XPENDING <stream> <group>"},
			{syntax: "XPENDING <stream> <group> [IDLE <min-idle>] (-|<bound>) (+|<bound>) <index> [<consumer>]",
				agree: pendingList},
			{syntax: "XCLAIM <stream> <group> <consumer> <min-idle> <id>... " +
				"[[IDLE (5000|-5000)|TIME (-7|9223372036854775807)]] " +
				"[RETRYCOUNT <index>] [FORCE] [JUSTID] [[LASTID <id>]]", weight: 20, intact: 4},
			{syntax: "XAUTOCLAIM <stream> <group> <consumer> <min-idle> (0|<bound>) " +
				"[COUNT (<count>|-1|9223372036854775807)] [JUSTID]", weight: 15, intact: 4},

			{syntax: "XADD <stream> " + deleteMode + " " + streamTrim + " <new-id>" + streamPairs, own: true},
			{syntax: "XTRIM <stream> " + streamTrim + " " + deleteMode, own: true, weight: 5},
			{syntax: "XDELEX <stream> [" + deleteMode + "] " + countedIDs, own: true},
			{syntax: "XACKDEL <stream> <group> [" + deleteMode + "] " + countedIDs, own: true},
			{syntax: "XNACK <stream> <group> (SILENT|FAIL|FATAL) " + countedIDs + " [[RETRYCOUNT <index>]] [FORCE]",
				own: true, weight: 20},
			{syntax: "XREADGROUP GROUP <group> <consumer> [COUNT <count>] [[NOACK]] CLAIM <min-idle> " +
				"STREAMS (<stream> >|<stream> <stream> > (>|0))", own: true, weight: 20},
			{syntax: "XADD <stream> (IDMP <consumer> <group>|IDMPAUTO <consumer>) *" + streamPairs,
				own: true, weight: 5},
			{syntax: "XCFGSET <stream> [IDMP-DURATION <count>] [IDMP-MAXSIZE <count>]", own: true, weight: 3},

			{syntax: "XINFO STREAM <stream> [FULL [COUNT <index>]]", agree: streamReport},
			{syntax: "XINFO GROUPS <stream>", weight: 25},
			{syntax: "XINFO CONSUMERS <stream> <group>", agree: streamReport},
		},
	})
}

// streamID makes few enough IDs that they often name an entry.
func streamID(g *Generator) string {
	switch {
	case g.oneIn(15):
		return g.pick("0", "0-0", "0-1", "+2", " 3-01", "1-", "-1", "2-*", "1--0", "1-1-1", "18446744073709551616",
			"4-18446744073709551615", "18446744073709551615-18446744073709551615")
	case g.oneIn(4):
		return g.between(0, 6)
	}
	return g.between(1, 6) + "-" + g.between(0, 5)
}

func newStreamID(g *Generator) string {
	if g.oneIn(12) {
		return streamID(g)
	}
	return g.between(3, 6) + "-*"
}

func streamBound(g *Generator) string {
	return g.pick("", "", "(") + g.pick(streamID(g), streamID(g), streamID(g), "-", "+")
}

// nearTime compares two moments or spans, where -1 stands for never.
func nearTime(want, got Reply) bool {
	a, _ := strconv.ParseInt(want.Text, 10, 64)
	b, _ := strconv.ParseInt(got.Text, 10, 64)
	return sameKind(want, got) && (a < 0) == (b < 0) && max(a-b, b-a) <= 3000
}

// agreeByItem compares two aggregates with the test that choose gives for each position.
func agreeByItem(want, got Reply, choose func(i int) func(want, got Reply) bool) bool {
	if !sameKind(want, got) || want.Text != got.Text || len(want.Items) != len(got.Items) {
		return false
	}
	for i := range want.Items {
		if !choose(i)(want.Items[i], got.Items[i]) {
			return false
		}
	}
	return true
}

// pendingList suits pending entries, in which the last item but one is a time.
func pendingList(want, got Reply) bool {
	return agreeByItem(want, got, func(i int) func(want, got Reply) bool {
		if i == len(want.Items)-2 && want.Items[i].Kind == ':' {
			return nearTime
		}
		return pendingList
	})
}

// streamReport suits XINFO, in which a few named fields are times or describe
// Redis's own structures.
func streamReport(want, got Reply) bool {
	return agreeByItem(want, got, func(i int) func(want, got Reply) bool {
		if i%2 == 1 {
			switch want.Items[i-1].Text {
			case "radix-tree-nodes":
				return sameKind
			case "idle", "inactive", "seen-time", "active-time":
				return nearTime
			case "pending":
				return pendingList
			}
		}
		return streamReport
	})
}
