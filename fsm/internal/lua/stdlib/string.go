package stdlib

import (
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

var stringLibrary = vm.Library(map[string]vm.Func{
	"byte": toBytes, "char": fromBytes, "format": format, "rep": repeat, "sub": substring,
	"gfind": gmatch, "gmatch": gmatch, "gsub": gsub,
	"find":    func(m *vm.VM) int { return search(m, true) },
	"match":   func(m *vm.VM) int { return search(m, false) },
	"len":     func(m *vm.VM) int { return m.Return(lua.LNumber(len(m.Text(1)))) },
	"lower":   transform(func(b []byte) { flipCase(b, 'A') }),
	"upper":   transform(func(b []byte) { flipCase(b, 'a') }),
	"reverse": transform(slices.Reverse[[]byte]),
}, nil)

// flipCase changes ASCII letters only: a Lua string is bytes.
func flipCase(b []byte, first byte) {
	for i, c := range b {
		if c-first < 26 {
			b[i] ^= 'a' - 'A'
		}
	}
}

func transform(change func([]byte)) vm.Func {
	return func(m *vm.VM) int {
		s := m.Text(1)
		m.Alloc(len(s))
		m.Step(len(s) / 8)
		b := []byte(s)
		change(b)
		return m.Return(lua.LString(b))
	}
}

// absolute resolves a position that may count from the end.
func absolute(position, length int) int {
	if position < 0 {
		position += length + 1
	}
	return max(position, 0)
}

func slice(s string, first, last int) string {
	first, last = max(absolute(first, len(s)), 1), min(absolute(last, len(s)), len(s))
	if first > last {
		return ""
	}
	return s[first-1 : last]
}

func substring(m *vm.VM) int {
	return m.Return(lua.LString(slice(m.Text(1), m.Int(2), m.IntOr(3, -1))))
}

func toBytes(m *vm.VM) int {
	s, first := m.Text(1), m.IntOr(2, 1)
	s = slice(s, first, m.IntOr(3, first))
	if len(s) > vm.MaxValues {
		m.Raise("stack overflow (string slice too long)")
	}
	for i := range len(s) {
		m.Return(lua.LNumber(s[i]))
	}
	return len(s)
}

func fromBytes(m *vm.VM) int {
	out := vm.Buffer{VM: m}
	for i := 1; i <= m.Count(); i++ {
		c := m.Int(i)
		if c < 0 || c > 255 {
			m.BadArg(i, "invalid value")
		}
		out.AddBytes(byte(c))
	}
	return m.Return(out.Value())
}

func repeat(m *vm.VM) int {
	s, n := m.Text(1), min(max(m.Int(2), 0), vm.MaxBytes+1)
	out, length := vm.Buffer{VM: m}, len(s)*n
	out.Reserve(length)
	for piece := s; out.Len() < length; piece = out.String() {
		out.Fill(piece[:min(len(piece), length-out.Len())])
	}
	return m.Return(out.Value())
}

func search(m *vm.VM, find bool) int {
	p := matcher{m: m, text: m.Text(1), pattern: m.Text(2)}
	from := min(max(absolute(m.IntOr(3, 1), len(p.text))-1, 0), len(p.text))
	m.Step(len(p.pattern) / 8)
	if find && (lua.LVAsBool(m.Arg(4)) || !strings.ContainsAny(p.pattern, "^$*+?.([%-")) {
		i := strings.Index(p.text[from:], p.pattern)
		if i < 0 {
			m.Step((len(p.text) - from) / 8)
			return m.Return(lua.LNil)
		}
		m.Step(i / 8)
		return m.Return(lua.LNumber(from+i+1), lua.LNumber(from+i+len(p.pattern)))
	}
	for anchored := p.unanchor(); from <= len(p.text); from++ {
		switch end := p.at(from); {
		case end >= 0 && find:
			return m.Return(lua.LNumber(from+1), lua.LNumber(end)) + m.Return(p.values(from, end)[:len(p.captures)]...)
		case end >= 0:
			return m.Return(p.values(from, end)...)
		case anchored:
			return m.Return(lua.LNil)
		}
	}
	return m.Return(lua.LNil)
}

func gmatch(m *vm.VM) int {
	p, from := matcher{m: m, text: m.Text(1), pattern: m.Text(2)}, 0
	m.Alloc(1024)
	return m.Return(vm.Function("?", func(m *vm.VM) int {
		for start := from; start <= len(p.text); start++ {
			if end := p.at(start); end >= 0 {
				from = max(end, start+1)
				return m.Return(p.values(start, end)...)
			}
		}
		return 0
	}))
}

func gsub(m *vm.VM) int {
	p, with := matcher{m: m, text: m.Text(1), pattern: m.Text(2)}, m.Arg(3)
	limit := m.IntOr(4, len(p.text)+1)
	if kind := with.Type(); !lua.LVCanConvToString(with) && kind != lua.LTTable && kind != lua.LTFunction {
		m.BadArg(3, "string/function/table expected")
	}
	out, anchored := vm.Buffer{VM: m}, p.unanchor()
	count, copied := 0, 0
	for from := 0; count < limit && from <= len(p.text); {
		end := p.at(from)
		if end >= 0 {
			out.Add(p.text[copied:from])
			p.substitute(&out, with, from, end)
			count, copied = count+1, end
		}
		from = max(end, from+1)
		if anchored {
			break
		}
	}
	out.Add(p.text[copied:])
	return m.Return(out.Value(), lua.LNumber(count))
}

func (p *matcher) substitute(out *vm.Buffer, with vm.Value, start, end int) {
	var v vm.Value
	p.m.Step(4)
	switch with.Type() {
	case lua.LTTable:
		v = p.m.Index(with, p.value(0, start, end), "")
	case lua.LTFunction:
		v = p.m.Call(with, p.values(start, end)...)
	default:
		template, _ := p.m.ToString(with)
		p.expand(out, template, start, end)
		return
	}
	if lua.LVIsFalse(v) {
		out.Add(p.text[start:end])
	} else if s, ok := p.m.ToString(v); ok {
		out.Add(s)
	} else {
		p.m.Raise("invalid replacement value (a %s)", v.Type())
	}
}

func (p *matcher) expand(out *vm.Buffer, template string, start, end int) {
	for {
		plain, rest, found := strings.Cut(template, "%")
		out.Add(plain)
		switch {
		case !found:
			return
		case rest == "":
			out.AddBytes(0)
			return
		case rest[0] == '0':
			out.Add(p.text[start:end])
		case rest[0]-'0' > 9:
			out.Add(rest[:1])
		default:
			out.Add(p.m.Describe(p.value(int(rest[0]-'1'), start, end)))
		}
		template = rest[1:]
	}
}
