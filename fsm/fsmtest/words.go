package fsmtest

import (
	"strconv"
	"strings"
)

// farFuture is the first second of the year 2100.
const farFuture = 4102444800

// words holds what a rule can put in angle brackets. Families add to it.
var words = map[string]word{
	"key":  func(g *Generator) string { return g.pick(keyNames...) },
	"same": func(g *Generator) string { return g.same },
	// junk has no small positive number, which could become a short TTL.
	"junk": oneOf("", "junk", " 1", "1.5", "01", "-0", "0", "-1", "nan", "a\r\nb",
		"9223372036854775808", "-9223372036854775808"),
	"int":   integer,
	"float": float,
	"value": value,
	"index": func(g *Generator) string {
		if g.oneIn(8) {
			return integer(g)
		}
		return g.between(-12, 12)
	},
	"count": oneOf("0", "1", "1", "2", "3", "10", "1000"),
	"pattern": oneOf("*", "**", "*:1", "*:[12]", "*:[^1]", "*:[3-1]", "s*", "?*:?", "*\\:2", "*[", "*:[1", "*\\",
		"*i*g*", "string:1", ""),

	// The four ways to give a deadline. A live test's relative ones are spread so
	// widely that their order does not depend on when each was set.
	"seconds": func(g *Generator) string { return g.either(g.between(1e4, 1e9), g.between(1, 3)) },
	"millis":  func(g *Generator) string { return g.either(g.between(1e7, 1e12), g.between(1, 200)) },
	"unix-seconds": func(g *Generator) string {
		return g.either(g.between(farFuture, farFuture+2), g.between(g.Now/1000-1, g.Now/1000+3))
	},
	"unix-millis": func(g *Generator) string {
		return g.either(g.between(farFuture*1000-1, farFuture*1000+1), g.between(g.Now-20, g.Now+200))
	},
}

func oneOf(choices ...string) word { return func(g *Generator) string { return g.pick(choices...) } }

// between returns an integer from least to most.
func (g *Generator) between(least, most int64) string {
	return strconv.FormatInt(least+g.rand.Int64N(most-least+1), 10)
}

// either chooses between a distant time and one that a live test may not use.
func (g *Generator) either(distant, near string) string {
	if g.live || g.oneIn(4) {
		return distant
	}
	return near
}

// text returns n letters of a small alphabet, so that two texts have much in common.
func (g *Generator) text(n int) string {
	var b strings.Builder
	for range n {
		b.WriteByte("abcd"[g.rand.IntN(4)])
	}
	return b.String()
}

func integer(g *Generator) string {
	if g.oneIn(5) {
		return g.pick("9223372036854775807", "9223372036854775806", "-9223372036854775808", "-9223372036854775807",
			"2147483648", "-2147483649", "4294967296", "9007199254740993")
	}
	return g.between(-100, 100)
}

func float(g *Generator) string {
	switch g.rand.IntN(6) {
	case 0:
		return g.pick("inf", "-inf", "+Infinity", "1e308", "-1e308", "1e-320", "1e400", "1e5000", "1e-5000", "0e99999",
			"0x1p4", "0x.8", ".5", "5.", "+3", "1E3", "-0.0", "1e", "1_0", "1e17", "1e-17", "5e-18")
	case 1:
		return integer(g)
	case 2:
		return g.between(-999, 999) + "e" + g.between(-25, 25)
	}
	return g.between(-20, 20) + "." + g.between(0, 999)
}

func value(g *Generator) string {
	switch g.rand.IntN(12) {
	case 0:
		return g.pick("", "\x00", "\xff\r\n", "two words")
	case 1, 2:
		return integer(g)
	case 3:
		return float(g)
	case 4:
		return g.text(40 + g.rand.IntN(100))
	case 5, 6:
		return g.pick("a", "b")
	}
	return g.text(1 + g.rand.IntN(12))
}
