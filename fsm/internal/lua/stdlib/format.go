package stdlib

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/lua/number"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

const digits = "0123456789"

// directive is one % of a format, without its verb.
type directive struct {
	flags, width string
	// precision is empty, or starts with its dot.
	precision string
}

var (
	quoter   = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", "\\\n", "\r", `\r`, "\x00", `\000`)
	signless = strings.NewReplacer("+", "", " ", "")
)

func span(s, set string) (head, rest string) {
	n := 0
	for n < len(s) && strings.IndexByte(set, s[n]) >= 0 {
		n++
	}
	return s[:n], s[n:]
}

func format(m *vm.VM) int {
	template, out := m.Text(1), vm.Buffer{VM: m}
	for arg := 1; ; {
		plain, rest, found := strings.Cut(template, "%")
		out.Add(plain)
		if !found {
			return m.Return(out.Value())
		}
		if strings.HasPrefix(rest, "%") {
			out.Add("%")
			template = rest[1:]
			continue
		}
		arg++
		if arg > m.Count() {
			m.BadArg(arg, "no value")
		}
		var d directive
		d.flags, rest = span(rest, "-+ #0")
		d.width, rest = span(rest, digits)
		if strings.HasPrefix(rest, ".") {
			d.precision, rest = span(rest[1:], digits)
			d.precision = "." + d.precision
		}
		m.Charge(vm.Directive, 1)
		m.Charge(vm.SetByte, len(d.flags)+len(d.width)+len(d.precision))
		switch {
		case len(d.flags) > 5:
			m.Raise("invalid format (repeated flags)")
		case len(d.width) > 2 || len(d.precision) > 3:
			m.Raise("invalid format (width or precision too long)")
		case rest == "":
			m.Raise("invalid option '%%' to 'format'")
		}
		out.Add(d.apply(m, rest[0], arg))
		template = rest[1:]
	}
}

func (d directive) apply(m *vm.VM, verb byte, arg int) string {
	switch verb {
	case 'c':
		return d.pad(string([]byte{byte(m.Int(arg))}))
	case 'd', 'i':
		if d == (directive{}) {
			return strconv.FormatInt(number.Truncate(m.Number(arg)), 10)
		}
		return fmt.Sprintf(d.spec('d'), number.Truncate(m.Number(arg)))
	case 'u', 'o', 'x', 'X':
		d.flags = signless.Replace(d.flags)
		if verb == 'u' {
			verb = 'd'
		}
		return fmt.Sprintf(d.spec(verb), number.Unsigned(m.Number(arg)))
	case 'e', 'E', 'f', 'g', 'G':
		return d.float(m, verb, m.Number(arg))
	case 'q':
		m.Charge(vm.ByteParsed, len(m.Text(arg)))
		return `"` + quoter.Replace(m.Text(arg)) + `"`
	case 's':
		s := m.Text(arg)
		if d.precision != "" {
			n, _ := strconv.Atoi(d.precision[1:]) // a lone dot means zero
			s = s[:min(n, len(s))]
		}
		return d.pad(s)
	}
	m.Raise("invalid option '%%%c' to 'format'", verb)
	return ""
}

func (d directive) float(m *vm.VM, verb byte, n float64) string {
	if math.IsInf(n, 0) || math.IsNaN(n) {
		if verb < 'a' {
			return d.pad(strings.ToUpper(number.Format(n)))
		}
		return d.pad(number.Format(n))
	}
	if d.precision == "" {
		d.precision = ".6"
	}
	_, exponent := math.Frexp(n)
	m.Charge(vm.FloatFormatted, 1)
	m.Charge(vm.LongDigits, max(exponent, -exponent)) // exact digits take long arithmetic
	return fmt.Sprintf(d.spec(verb), n)
}

func (d directive) spec(verb byte) string {
	return "%" + d.flags + d.width + d.precision + string(rune(verb))
}

// pad counts bytes, where fmt would count characters.
func (d directive) pad(s string) string {
	if d.width == "" {
		return s
	}
	width, _ := strconv.Atoi(d.width) // it is digits
	padding := strings.Repeat(" ", max(width-len(s), 0))
	if strings.Contains(d.flags, "-") {
		return s + padding
	}
	return padding + s
}
