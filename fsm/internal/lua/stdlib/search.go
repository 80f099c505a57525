package stdlib

import (
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// index is strings.Index, charged as it goes: a needle that nearly matches at every place
// costs the product of the two lengths.
func index(m *vm.VM, text, needle string) int {
	if m.AtLevelOne() {
		return indexAtLevelOne(m, text, needle)
	}
	if needle == "" {
		return 0
	}
	for at, last := 0, len(text)-len(needle); at <= last; at++ {
		skipped := strings.IndexByte(text[at:last+1], needle[0])
		if skipped < 0 {
			m.Charge(vm.ByteCompared, last+1-at)
			break
		}
		at += skipped
		m.Charge(vm.ByteCompared, skipped)
		m.Charge(vm.SearchCandidate, 1)
		if startsWith(m, text[at:], needle) {
			return at
		}
	}
	return -1
}

// startsWith compares in pieces that double, so that an early difference is charged as one.
func startsWith(m *vm.VM, text, prefix string) bool {
	for n := 16; prefix != ""; n *= 2 {
		n = min(n, len(prefix))
		m.Charge(vm.ByteCompared, n)
		if text[:n] != prefix[:n] {
			return false
		}
		text, prefix = text[n:], prefix[n:]
	}
	return true
}

func search(m *vm.VM, find bool) int {
	p := matcher{m: m, text: m.Text(1), pattern: m.Text(2)}
	from := min(max(absolute(m.IntOr(3, 1), len(p.text))-1, 0), len(p.text))
	m.Charge(vm.ByteScanned, len(p.pattern))
	if find && (m.Arg(4).IsTrue() || !strings.ContainsAny(p.pattern, "^$*+?.([%-")) {
		i := index(m, p.text[from:], p.pattern)
		if i < 0 {
			return m.Return(vm.Nil)
		}
		return m.Return(vm.Int(from+i+1), vm.Int(from+i+len(p.pattern)))
	}
	for anchored := p.unanchor(); from <= len(p.text); from++ {
		switch end := p.at(from); {
		case end >= 0 && find && len(p.captures) == 0:
			m.Charge(vm.Capture, 1)
			return m.Return(vm.Int(from+1), vm.Int(end))
		case end >= 0 && find:
			return m.Return(vm.Int(from+1), vm.Int(end)) + p.results(from, end)
		case end >= 0:
			return p.results(from, end)
		case anchored:
			return m.Return(vm.Nil)
		}
	}
	return m.Return(vm.Nil)
}

func gmatch(m *vm.VM) int {
	p, from := matcher{m: m, text: m.Text(1), pattern: m.Text(2)}, 0
	return m.Return(m.NewClosure(func(*vm.VM) int {
		for start := from; start <= len(p.text); start++ {
			if end := p.at(start); end >= 0 {
				from = max(end, start+1)
				return p.results(start, end)
			}
		}
		return 0
	}, vm.String(p.text), vm.String(p.pattern)))
}

func gsub(m *vm.VM) int {
	p, with := matcher{m: m, text: m.Text(1), pattern: m.Text(2)}, m.Arg(3)
	limit := m.IntOr(4, len(p.text)+1)
	if kind := with.Type(); !with.IsText() && kind != vm.TableType && kind != vm.FunctionType {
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
	return m.Return(out.Value(), vm.Int(count))
}

func (p *matcher) substitute(out *vm.Buffer, with vm.Value, start, end int) {
	var v vm.Value
	p.m.Charge(vm.Capture, 1)
	switch with.Type() {
	case vm.TableType:
		v = p.m.Index(with, p.value(0, start, end))
	case vm.FunctionType:
		var few [4]vm.Value
		v = p.m.Call(with, p.values(few[:0], start, end)...)
	default:
		template, _ := p.m.ToString(with)
		p.expand(out, template, start, end)
		return
	}
	if !v.IsTrue() {
		out.Add(p.text[start:end])
	} else if s, ok := p.m.ToString(v); ok {
		out.Add(s)
	} else {
		p.m.Raise("invalid replacement value (a %s)", v.TypeName())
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
