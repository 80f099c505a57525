package fsmtest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Command is a generated command.
type Command struct {
	Args []string
	DB   int
	// Random is set if the outcome depends on the entry's seed.
	Random bool

	agree func(want, got Reply) bool
}

func (c Command) String() string { return fmt.Sprintf("db %d %.80q", c.DB, c.Args) }

// Agree reports whether two servers' replies to the command are as alike as
// they can be expected to be.
func (c Command) Agree(want, got Reply) bool {
	if c.agree == nil || want.Kind == '-' || got.Kind == '-' {
		return want.String() == got.String()
	}
	return c.agree(want, got)
}

// Generator makes an endless series of commands over a few keys, so that they
// meet each other's values. About one in eight is damaged on purpose.
type Generator struct {
	// Now is the Unix time in milliseconds around which deadlines fall, unless
	// the generator is live.
	Now int64

	rand   *rand.Rand
	family string
	live   bool
	queue  []Command
	same   string
}

// New returns a generator that favours the family, or none if that is empty.
// The other families still take part, to supply values of the wrong type.
//
// A live generator is for comparing two running servers. It makes only commands
// that Redis has, and no deadline that could pass during a test.
func New(seed uint64, family string, live bool) *Generator {
	return &Generator{rand: rand.New(rand.NewPCG(seed, 0)), family: family, live: live}
}

// Next returns the next command.
func (g *Generator) Next() Command {
	if len(g.queue) == 0 {
		g.fill(g.rule())
	}
	next := g.queue[0]
	g.queue = g.queue[1:]
	return next
}

// Pending reports whether the last command has others that belong with it still
// to come, before which two servers may differ.
func (g *Generator) Pending() bool { return len(g.queue) > 0 }

func (g *Generator) rule() *rule {
	var chosen *rule
	for chosen == nil {
		name := g.family
		if name == "" || g.oneIn(4) {
			name = g.pick(Families()...)
		}
		total, rules := 0, families[name].rules
		for i := range rules {
			if r := &rules[i]; !r.own || !g.live {
				weight := cmp.Or(r.weight, 10)
				total += weight
				if g.rand.IntN(total) < weight {
					chosen = r
				}
			}
		}
	}
	return chosen
}

func (g *Generator) fill(r *rule) {
	first := Command{Args: r.steps[0].expand(g, nil), Random: r.random, agree: r.agree}
	if g.oneIn(10) {
		first.DB = 1
	}
	if g.oneIn(8) {
		first.Args = g.damage(first.Args, r.intact)
	}
	if g.oneIn(4) {
		first.Args[0] = strings.ToLower(first.Args[0])
	}
	if len(first.Args) > 1 {
		g.same = first.Args[1]
	}
	g.queue = append(g.queue, first)
	for _, step := range r.steps[1:] {
		g.queue = append(g.queue, Command{Args: step.expand(g, nil), DB: first.DB})
	}
}

// damage drops, replaces or adds an argument, or cuts the command short.
func (g *Generator) damage(args []string, intact int) []string {
	at, junk := 1+intact+g.rand.IntN(len(args)-intact), words["junk"](g)
	switch kind := g.rand.IntN(4); {
	case kind == 0 || at == len(args):
		return slices.Insert(args, at, junk)
	case kind == 1:
		return slices.Delete(args, at, at+1)
	case kind == 2:
		return args[:at]
	}
	args[at] = junk
	return args
}

func (g *Generator) oneIn(n int) bool { return g.rand.IntN(n) == 0 }

func (g *Generator) pick(choices ...string) string { return choices[g.rand.IntN(len(choices))] }
