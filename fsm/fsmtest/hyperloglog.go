package fsmtest

import "strings"

func init() {
	const (
		header = "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80"
		empty  = header + "\x7f\xff"
	)
	register(family{
		name: "hyperloglog",
		// Low enough that values turn dense during a test.
		settings: map[string]string{"hll-sparse-max-bytes": "200"},
		words: map[string]word{
			// These keys are apart from the strings, whose edits would corrupt them.
			"hll":         oneOf("hll:1", "hll:2", "hll:3", "hll:4"),
			"hll-element": func(g *Generator) string { return g.text(g.rand.IntN(20)) },
			// Sparse runs of low ranks side by side, which edits split and join.
			"hll-crowded": func(g *Generator) string {
				runs := make([]byte, 0, 1<<13)
				for left := 1 << 14; left > 0; {
					n := min(1+g.rand.IntN(4), left)
					runs, left = append(runs, g.pick("\x00", "\x80", "\x80", "\x84")[0]|byte(n-1)), left-n
				}
				return header + string(runs)
			},
			"hll-forged": oneOf(empty, empty+"\x00", header, header+"\x7f\xfe", header[:15], "HYLX"+empty[4:],
				"HYLL\x02"+empty[5:], "HYLL\x00"+empty[5:], empty[:8]+"\x07\x00\x00\x00\x00\x00\x00\x00\x7f\xff",
				"HYLL\x00"+header[5:]+strings.Repeat("\x41\x10\x04", 1<<12)),
		},
		rules: []rule{
			{syntax: "PFADD <hll> [<hll-element>...]...", weight: 60},
			{syntax: "PFADD <key> [<value>]", weight: 3},
			{syntax: "PFMERGE <hll> [<hll>...]"},
			{syntax: "PFMERGE (<hll> <key>|<key> <hll>)", weight: 3},
			{syntax: "DEL <hll> <hll>"},
			{syntax: "PFCOUNT <hll> (<hll>|<hll>|<key>)...", intact: 2},
			// Redis writes the count of a single key into its value, so that is taken of a copy.
			{syntax: "COPY (<hll>|<hll>|<key>) hll:copy ; PFCOUNT hll:copy ; DEL hll:copy", intact: 2, weight: 20},
			{syntax: "PFCOUNT <hll>", own: true},
			{syntax: "SET hll:forged <hll-forged> ; " +
				"(PFCOUNT <same>|PFCOUNT <same> <hll>|PFMERGE <hll> <same>) ; DEL <same>", intact: 2},
			{syntax: "SET hll:crowded <hll-crowded> ; PFADD <same> <hll-element>... ; GET <same> ; DEL <same>",
				intact: 2},
			{syntax: "PFDEBUG (ENCODING|DECODE|DECODE|junk) <hll>"},
			{syntax: "PFDEBUG (TODENSE|GETREG) <hll>", weight: 1},
			{syntax: "PFDEBUG SIMD (ON|OFF)", own: true, weight: 1},
			// Redis's takes seconds, so it is given an argument too many.
			{syntax: "PFSELFTEST now", intact: 1, weight: 1},
		},
	})
}
