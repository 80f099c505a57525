// Package luatest generates Lua programs over the whole language, to compare interpreters.
//
// A program logs what it computes, errors and their texts included, and returns the log as one
// string. It always ends, and stays clear of what Lua leaves open: the order of pairs, the
// length of a table with holes, addresses, and the sign of a NaN.
package luatest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// prelude has the log, and a class whose metamethods write to it.
const prelude = `local log, fuel, Class = {}, 60, {}
local function out(...)
  for i = 1, select('#', ...) do
    local v = select(i, ...)
    log[#log + 1] = (type(v) == 'table' or type(v) == 'function') and type(v) or tostring(v)
  end
  return ...
end
local function new(n) return setmetatable({x = n, y = 1}, Class) end
local function value(v) return type(v) == 'table' and v.x or tonumber(v) or 0 end
for _, name in ipairs{'add', 'sub', 'mul', 'div', 'mod', 'pow', 'unm', 'concat', 'call'} do
  Class['__' .. name] = function(a, b, ...) out(name, a, b) return value(a) - value(b), ... end
end
function Class.__eq(a, b) out('eq') return a.x == b.x end
function Class.__lt(a, b) out('lt') return a.x < b.x and 1 or nil end
function Class.__index(t, k) return Class[k] or out(#tostring(k)) end
function Class.__newindex(t, k, v) out('new', k, v) end
function Class.__tostring(t) return 'object' .. t.x end
function Class:add(n, ...) self.x = (self.x + n) % 50 return self.x, ... end
`

// kind is what a variable always holds.
type kind int

const (
	number   kind = iota
	text          // a short string
	scalar        // nil, a boolean, a number or a string
	list          // of numbers, with no holes
	record        // with numbers under x and y
	object        // a record of the prelude's class
	function      // that takes a number and scalars, and returns the same
	kinds

	// counter is a number that only its loop may change.
	counter
)

type variable struct {
	name string
	kind kind
}

type generator struct {
	rand *rand.Rand
	// scope holds the variables in scope, oldest first. A later one may hide an earlier.
	scope []variable
	// statementsLeft and depth keep the program small.
	statementsLeft, depth, names int
	inLoop, variadic             bool
}

// Program returns the program with the given seed.
func Program(seed uint64) string {
	g := &generator{rand: rand.New(rand.NewPCG(seed, 0))}
	g.statementsLeft = 5 + g.rand.IntN(35)
	var body strings.Builder
	for k := range kinds {
		body.WriteString(g.declare(k) + "\n")
	}
	for g.statementsLeft > 0 {
		body.WriteString(g.statement() + "\n")
	}
	return prelude + "out(pcall(function()\n" + body.String() + g.report() + "\nend))\nreturn table.concat(log, ' ')"
}

func (g *generator) oneIn(n int) bool { return g.rand.IntN(n) == 0 }

func (g *generator) pick(choices ...string) string { return choices[g.rand.IntN(len(choices))] }

// expand picks a template, and replaces each $ and the letter after it by what that letter makes.
func (g *generator) expand(templates ...string) string {
	g.depth++
	defer func() { g.depth-- }()
	var b strings.Builder
	for rest := g.pick(templates...); ; rest = rest[1:] {
		plain, after, found := strings.Cut(rest, "$")
		b.WriteString(plain)
		if !found {
			return b.String()
		}
		rest = after
		b.WriteString(g.part(rest[0]))
	}
}

// part makes an expression of a kind for a small letter, and a variable of it for a capital.
func (g *generator) part(letter byte) string {
	const expressions, variables = "nsvlrof", "NSVLROF"
	if k := strings.IndexByte(expressions, letter); k >= 0 {
		return g.expression(kind(k))
	}
	if k := strings.IndexByte(variables, letter); k >= 0 {
		return g.variable(kind(k), false)
	}
	switch letter {
	case 'c':
		return g.condition()
	case 'm':
		return g.values()
	case 'x':
		return g.anything()
	case 'd':
		return fmt.Sprint(1 + g.rand.IntN(4))
	case 'b':
		return g.block()
	}
	panic("unknown letter " + string(letter))
}

// visible returns the variables that no other hides.
func (g *generator) visible() (found []variable) {
	seen := map[string]bool{}
	for i := len(g.scope) - 1; i >= 0; i-- {
		if v := g.scope[i]; !seen[v.name] {
			seen[v.name] = true
			found = append(found, v)
		}
	}
	return found
}

// variable returns the name of one of the kind, or nothing if there is none.
func (g *generator) variable(k kind, orCounter bool) string {
	var names []string
	for _, v := range g.visible() {
		if v.kind == k || (v.kind == counter && orCounter) {
			names = append(names, v.name)
		}
	}
	if names == nil {
		return ""
	}
	return g.pick(names...)
}

// fresh returns a variable that is not yet in scope. Some take the name of another of their kind.
func (g *generator) fresh(k kind) variable {
	if name := g.variable(k, false); name != "" && k != counter && g.oneIn(5) {
		return variable{name, k}
	}
	g.names++
	return variable{fmt.Sprintf("%c%d", "nsvlrof?i"[k], g.names), k}
}

// report logs the variables in scope.
func (g *generator) report() string {
	var parts []string
	for _, v := range g.visible() {
		switch v.kind {
		case list:
			parts = append(parts, "table.concat("+v.name+", ',')")
		case record, object:
			parts = append(parts, v.name+".x", v.name+".y")
		case function:
			parts = append(parts, "pcall("+v.name+", 1)")
		default:
			parts = append(parts, v.name)
		}
	}
	return "out(" + strings.Join(parts, ", ") + ")"
}
