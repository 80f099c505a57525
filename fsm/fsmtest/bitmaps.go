package fsmtest

import "strconv"

func init() {
	const (
		field    = "<field-type> <field-offset>"
		overflow = "OVERFLOW (WRAP|SAT|FAIL)"
		index    = "(<index>|<bit-offset>)"
	)
	register(family{
		name: "bitmaps",
		words: map[string]word{
			"bit-offset": func(g *Generator) string {
				switch g.rand.IntN(12) {
				case 0: // where a string becomes a blob, and the ends of its chunks
					edge := int64(8<<10) * []int64{4, 16, 32}[g.rand.IntN(3)]
					return g.between(edge-70, edge+10)
				case 1:
					return g.pick("-1", "4294967296", "9223372036854775807", "#1")
				}
				return g.between(0, 130)
			},
			"field-type": func(g *Generator) string {
				if g.oneIn(30) {
					return g.pick("u64", "i65", "i0", "u", "I8", "i08", "8")
				}
				if g.oneIn(3) {
					return g.pick("i64", "i63", "u63", "i1", "u1", "i8", "u8")
				}
				return g.pick("i", "u") + g.between(1, 63)
			},
			"field-offset": func(g *Generator) string {
				if g.oneIn(3) {
					return "#" + g.between(0, 4)
				}
				if g.oneIn(40) {
					return g.pick("#", "#-1", "#4294967296", "##1")
				}
				return words["bit-offset"](g)
			},
			// Next to a power of two, where some field overflows.
			"field-limit": func(g *Generator) string {
				return g.pick("", "-") + strconv.FormatInt(1<<g.rand.IntN(63)+1-g.rand.Int64N(3), 10)
			},
			"bit-pattern": oneOf("\xff", "\x00", "\xff\xf0\x00", "\x00\x00\x0f\xff", "",
				"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xfe", "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01"),
		},
		rules: []rule{
			{syntax: "SET <string> <bit-pattern>"},
			{syntax: "SETBIT <string> <bit-offset> (0|1|1)", weight: 20},
			{syntax: "GETBIT <string> <bit-offset>"},
			{syntax: "BITCOUNT <string> [" + index + " " + index + " [BYTE|BIT]]", weight: 20},
			{syntax: "BITPOS <string> (0|1) [" + index + "]"},
			{syntax: "BITPOS <string> (0|1) " + index + " " + index + " [BYTE|BIT]", weight: 20},
			{syntax: "BITOP (AND|OR|XOR) <string> <string>...", weight: 15},
			{syntax: "BITOP (DIFF|DIFF1|ANDOR|ONE) <string> <string>...", own: true},
			{syntax: "BITOP NOT <string> <string>", weight: 5},
			{syntax: "BITFIELD <string> [GET " + field + "|" + overflow + "]...", weight: 5},
			{syntax: "BITFIELD <string> ([" + overflow + "] (SET|INCRBY) " + field + " (<int>|<field-limit>))...",
				weight: 40},
			{syntax: "BITFIELD_RO <string> (GET " + field + ")... [" + overflow + "]"},
			{syntax: "BITFIELD_RO <string> (SET|INCRBY) " + field + " <int>", weight: 2},
		},
	})
}
