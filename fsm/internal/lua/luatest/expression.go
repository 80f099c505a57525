package luatest

import "strings"

// maxDepth is the depth of nesting from which only leaves are made.
const maxDepth = 6

var leaves = [kinds][]string{
	number:   {"0", "1", "2", "3", "7", "10", "0.5", "1e2", "0x10", "(-1)", "(-2.5)", ".25"},
	text:     {`''`, `'a'`, `"bc"`, `'10'`, `' 2 '`, `'goto'`, `[[x]]`, `[==[]]]==]`, `'\65\t\q'`},
	scalar:   {"nil", "true", "false", "1", "'z'"},
	list:     {"{}", "{1, 2, 3}", "{5; 4,}"},
	record:   {"{x = 1, y = 2}"},
	object:   {"new(1)", "new(2)"},
	function: {"function(...) return ... end", "out"},
}

// Real Lua gives 0 and -0 one place among a function's constants, so no product or negation here
// is of constants alone. Products are reduced, so that no number grows to infinity.
var branches = [kinds][]string{
	number: {
		"$n + $n", "$n - $n", "($n + $n)", "($N * ($n) % 97)", "($n) / $d", "($n) % $d", "($n) % -$d", "(- $N)",
		"(($n) % 5) ^ 2", "2 ^ $d", "$n - $n + $n", "#($s)", "#$L", "($L[$d] or $n)", "($L[#$L] or 0)", "$R.x",
		"$R['y']",
		"($c and $n or $n)", "(($c or $n) and $n)", "(tonumber($v) or $n)", "('$d' + $n)", "($N - ' 0x$d ')",
		"(out($n))",
		"($F($n, $m))", "(($f)($n))", "$N + $F($n)", "select('#', $m)", "math.floor($n)", "math.max($n, $n)",
		"$O + ($n)", "(($n) - $O)", "($O * $O)", "($O / 2)", "($O % $S)", "(2 ^ $O)", "(- $O)", "($O .. $S)",
		"($S .. $d .. $O .. $S):len()", "($O($n, $m))", "($O:add($n))", "$O.x", "$O.missing", "($r).y", "#$l",
		"($N\n+\n$n)", "(select(-1, $n, $n))",
	},
	text: {
		"($s .. $s):sub(1, 12)", "(($n) .. $s):sub(-9)", "($S .. ($n) .. $S .. ($s)):sub(2, 14)", "tostring($v)",
		"type($x)",
		"$S:upper()", "($s):rep($d):sub(1, 9)", "($c and $s or $s)", "(out($s))", "table.concat($l, '-'):sub(1, 9)",
		"string.format('%d:%.3s:%5.1f', $n, $S:upper(), $n):sub(1, 14)", "tostring($O)",
		"($S:gsub('%d', '%0.', 1)):sub(1, 9)",
		"($S:match('%a+') or $s)", "$S:reverse()",
	},
	scalar: {
		"$n", "$s", "$c", "$c", "($v and $v)", "($v or $v)", "($v and $v or $v)", "($v or $v and $v)", "(not $V)",
		"(($v or $v) and ($v or $v))", "$L[$n]", "$R.goto", "(out($m))", "(select($d, $v, $v, $v, $m))", "({$m})[$d]",
		"({$v, [2] = $v, k = $v, [$S] = $v, $m})[$d]", "({[$S] = $v, [$d] = $v})[$S]", "(pcall($F, $x))",
		"rawget($O, $S)",
	},
	list: {
		"{$n}", "{$n, $n; $n}", "{unpack($L)}", "{$n, (out($n, $n))}", "{out($n, $n)}", "($c and $L or $l)",
		"{out($n, 1), $n}", "{unpack($L, 2)}",
	},
	record: {"{x = $n, y = $n}", "{['y'] = $n; x = $n, goto = $v}", "($c and $R or $r)", "{x = $R.y, y = $R.x, $m}"},
	object: {"new($n)", "($c and $O or $o)"},
}

func (g *generator) expression(k kind) string {
	// The program's first statements declare a variable of each kind, from leaves.
	started := len(g.scope) >= int(kinds)
	switch {
	case started && g.depth < maxDepth && k == function && g.statementsLeft > 0:
		return "function" + g.functionBody()
	case started && g.depth < maxDepth && k != function && !g.oneIn(3):
		return g.expand(branches[k]...)
	case started && !g.oneIn(3):
		return g.variable(k, k == number)
	}
	return g.pick(leaves[k]...)
}

func (g *generator) condition() string {
	if g.depth >= maxDepth {
		return g.expand("true", "false", "nil", "$V", "$N < 2", "$N == $N")
	}
	return g.expand(
		"$n < $n", "$n <= $n", "$n > $n", "$n >= $n", "$n == $n", "$n ~= $n", "$N > 1", "$N <= 2", "2 < $N", "$N >= 1",
		"$s < $s", "$s >= $s", "$S == 'a'", "($v) == ($v)", "($v) ~= nil", "$V", "not $V", "not ($c)", "not not $V",
		"($c and $c)", "($c or $c)", "($c and $c or $c)", "(($c or $c) and not ($c and $c))", "(false and $c)", "false",
		"(true or $c)", "true", "$O == $o", "$O < $O", "$O >= $o", "$L == $L", "$O ~= $R", "(out($v))",
	)
}

// values makes a list of at least one expression, whose last may have any number of values.
func (g *generator) values() string {
	if g.variadic && g.oneIn(2) {
		return g.expand("...", "...", "(...)", "$v, ...", "..., $v", "select(2, 1, ...)", "select('#', ...)")
	}
	if g.depth >= maxDepth {
		return g.expand("$v")
	}
	return g.expand("$v", "$v, $v", "$v, $m", "out()", "out($m)", "unpack($L)", "$F($n, $m)", "$O:add($n, $m)",
		"$F($n), $v", "nil, nil", "pcall($F, $n, $m)")
}

// anything makes a value of any type, in a form that an error may name.
func (g *generator) anything() string {
	return g.expand("$N", "$S", "$V", "$V", "$L", "$R", "$O", "$F", "$R.none", "$R.x", "$L[9]", "(nil)", "('k')",
		"(out())")
}

// functionBody makes parameters and a body. Calls use up the fuel, so recursion ends.
func (g *generator) functionBody() string {
	outer := *g
	defer func() { g.scope, g.inLoop, g.variadic = outer.scope, outer.inLoop, outer.variadic }()
	g.inLoop, g.variadic = false, g.oneIn(2)
	first, second := g.fresh(number), g.fresh(scalar)
	g.scope = append(g.scope, first, second)
	parameters, opening := []string{first.name, second.name}, ""
	if g.variadic {
		parameters = append(parameters, "...")
		if g.oneIn(6) {
			g.variadic, opening = false, "out(arg.n, arg[1]) "
		}
	}
	return "(" + strings.Join(parameters, ", ") + ") " + opening +
		"fuel = fuel - 1 if fuel < 0 or type(" + first.name + ") ~= 'number' then return 0 end\n" +
		g.statements() + g.result() + " end"
}

func (g *generator) result() string {
	return g.expand("return $n", "return $n, $m", "return $F($n, $m)", "return ($F($n))", "return out($n, $m);",
		"return $O($n)")
}
