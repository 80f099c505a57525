package luatest

import (
	"fmt"
	"strings"
)

var assignments = []string{
	"$N = $n", "$N = $n", "$S = $s", "$V = $v", "$V = $c", "$L = $l", "$R = $r", "$O = $o", "$F = $f",
	"$N, $N = $n, $n", "$N, $V, $V = $n, $m", "$V, $V = $m", "$S, $N = $s, $n, $m", "$V, $V, $V = $v",
	"$R.x, $R.y = $R.y, $n", "$R.x, $R = $n, $r", "$R, $R.y = $r, $n", "$R.x = $n", "$R[ $c and 'x' or 'y'] = $n",
	"$O.fresh = $v", "$O.x = $n", "$O[$N], $N = $n, $n", "$N, $O[$N] = $n, $F($n)", "$O[$N] = $F($n)",
	"if #$L < 6 then local l = $L if #l < 6 then l[#l + 1] = $N end end", "table.remove($L)", "table.sort($L)",
	"do local l = $L if #l < 6 then table.insert(l, 1, $N) end end",
	"table.sort($L, function(a, b) return a > b end)",
	"out($m)", "out($m)", "out($n, $s)", "$F($n, $m)", "$O:add($n)", "out '$d'", "out {$m}", "$O($n) --[[ $d ]]",
}

// mistakes mostly raise an error.
var mistakes = []string{
	"out($x + $x)", "out($x .. $x)", "out($N .. $x .. $S)", "out($x < $x)", "out($x >= 1)", "out(- $x)", "out(#$x)",
	"out($x.k)", "out($R.none.k)", "$V.k = 1", "$R.none[1] = 1", "$V()", "$R.none($m)", "$V:method()", "$R:none()",
	"out(missing)", "missing = 1", "out(({[$V] = 1})[1])", "for i = $x, 2 do break end",
	"for i = 1, $x, $x do break end",
	"out(pcall(function() for k in $V do end end))",
	"error($v)", "error($s, $d - 1)", "error({code = 1})", "error({err = $s})", "assert($v, $s)",
	"assert($v)", "out($N\n*\n$x\n)", "setmetatable($x, 1)", "out(string.rep($x))", "out($S:rep($R))", "ipairs($x)",
	"out(math.floor($x))", "out(select($N - 3, 1, 2))", "out(string.len($x))", "out(tonumber($x), tonumber($S, 16))",
	"out(unpack($x, 1, 1))", "out(next($V))", "out(string.sub($x, $x))", "out(rawequal($x, $x), getmetatable($x))",
	"out(table.concat({$x, 1}))", "out(string.byte($S, $N, $N))", "out($S:find($S, $N, true))", "string.x = 1",
}

func (g *generator) declare(k kind) string {
	value := g.expression(k)
	v := g.fresh(k)
	g.scope = append(g.scope, v)
	return "local " + v.name + " = " + value
}

func (g *generator) statement() string {
	g.statementsLeft--
	nested := g.depth < maxDepth-1
	switch n := g.rand.IntN(22); {
	case n < 3:
		return g.declare(kind(g.rand.IntN(int(kinds))))
	case n == 3:
		return g.declareSeveral()
	case n < 6 && nested:
		return g.expand("if $c then $b end", "if $c then $b else $b end", "if $c then $b elseif $c then $b end",
			"if $c then $b elseif $c then else $b end", "do $b end", "if false then $b end")
	case n < 10 && nested:
		return g.loop()
	case n < 12 && g.inLoop:
		return g.expand("if $c then break end", "if $c then $F = $f break end", "if $c then else break end",
			"if $c then do break end end")
	case n == 12 && nested:
		v := g.fresh(function)
		g.scope = append(g.scope, v)
		g.depth++
		defer func() { g.depth-- }()
		return "local function " + v.name + g.functionBody()
	case n == 13 && nested:
		return g.protected()
	case n == 14:
		return g.inFunction("out(pcall(function() ", func() string { return g.expand(mistakes...) }, " end))")
	case n == 15 && g.oneIn(4):
		return "if " + g.condition() + " then " + g.result() + " end"
	}
	return g.expand(assignments...) + g.pick("", "", ";")
}

func (g *generator) declareSeveral() string {
	values := g.expand("", " = $m", " = $v, $m", " = $v, $v, $v, $m")
	a, b, c := g.fresh(scalar), g.fresh(scalar), g.fresh(scalar)
	g.scope = append(g.scope, a, b, c)
	return fmt.Sprintf("local %s, %s, %s%s", a.name, b.name, c.name, values)
}

// statements leaves their variables in scope.
func (g *generator) statements() string {
	var b strings.Builder
	for n := g.rand.IntN(4); n >= 0 && g.statementsLeft > 0; n-- {
		b.WriteString(g.statement() + "\n")
	}
	return b.String()
}

func (g *generator) block() string {
	defer func(outer []variable) { g.scope = outer }(g.scope)
	return g.statements()
}

// inFunction makes the body of a function that takes nothing.
func (g *generator) inFunction(before string, body func() string, after string) string {
	defer func(inLoop, variadic bool) { g.inLoop, g.variadic = inLoop, variadic }(g.inLoop, g.variadic)
	g.inLoop, g.variadic = false, false
	return before + body() + after
}

// protected fails partway, after closures may have captured its variables.
func (g *generator) protected() string {
	body := func() string {
		defer func(outer []variable) { g.scope = outer }(g.scope)
		g.depth++
		defer func() { g.depth-- }()
		return g.statements() + g.expand("$F = $f ", "") + g.expand(mistakes...) + "\n" + g.block()
	}
	if g.oneIn(2) {
		return g.inFunction("out(xpcall(function() ", body, " end, function(e) out(e) return 'handled', 2 end))")
	}
	return g.inFunction("out(pcall(function() ", body, " end))")
}

// loop makes one of at most a few turns. Where it counts for itself, it does so anywhere in the body.
func (g *generator) loop() string {
	defer func(outer []variable, inLoop bool) { g.scope, g.inLoop = outer, inLoop }(g.scope, g.inLoop)
	g.depth++
	defer func() { g.depth-- }()
	i := g.fresh(counter)
	named := strings.NewReplacer("@", i.name).Replace
	enter := func(variables ...variable) {
		g.scope, g.inLoop = append(g.scope, variables...), true
	}
	switch g.rand.IntN(5) {
	case 0:
		bounds := g.expand("1, $d", "$d, 1, -1", "1, 2, 0.5", "'1', '2'", "($n) % 3, ($n) % 4", "3, 1",
			"0.1, 0.35, 0.1")
		v := g.fresh(number)
		enter(v)
		return "for " + v.name + " = " + bounds + " do " + g.statements() + "end"
	case 1:
		// No list has four values, which real Lua miscompiles.
		values := g.expand("ipairs($l)", "pairs({$n, $n})", "next, {$n}", "next, {$n}, nil",
			"function(n, k) if k < n then return k + 1, $N end end, $d, 0")
		v := g.fresh(number)
		enter(i, v)
		return "for " + i.name + ", " + v.name + " in " + values + " do " + g.statements() + "end"
	case 2:
		enter(i)
		opening := g.expand("while true do ", "while 1 do ", "while $c do ", "while not false do ")
		return named("do local @ = 0 ") + opening + g.statements() + named("@ = @ + 1 if @ > 2 then break end ") +
			g.statements() + "end out(" + i.name + ") end"
	case 3:
		enter(i)
		return named("do local @ = 0 while @ < 3 and ") + g.condition() + " do " + g.statements() +
			named("@ = @ + 1 end out(@) end")
	}
	enter(i)
	return named("do local @ = 0 repeat ") + g.statements() + named("@ = @ + 1 until @ > 2 or ") + g.condition() +
		named(" out(@) end")
}
