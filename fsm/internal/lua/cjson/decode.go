package cjson

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// token is named as errors name it. One that is a mistake has the mistake as its kind.
type token struct {
	kind  string
	at    int
	value vm.Value
}

const (
	objectBegin, objectEnd = "T_OBJ_BEGIN", "T_OBJ_END"
	arrayBegin, arrayEnd   = "T_ARR_BEGIN", "T_ARR_END"
	colon, comma, end      = "T_COLON", "T_COMMA", "T_END"
	text                   = "T_STRING"
)

var (
	punctuation = [256]string{
		'{': objectBegin, '}': objectEnd, '[': arrayBegin, ']': arrayEnd, ':': colon, ',': comma, 0: end,
	}
	blank = [256]bool{' ': true, '\t': true, '\n': true, '\r': true}
	// cNumber is what strtod takes, and lenient the starts of those that JSON forbids.
	cNumber = regexp.MustCompile(`^(?i)[-+]?(0x([\da-f]+\.?[\da-f]*|\.[\da-f]+)(p[-+]?\d+)?|` +
		`(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)`)
	lenient = regexp.MustCompile(`^(?i)(\+|-?(0[x\d]|inf|nan))`)
)

type decoder struct {
	m     *vm.VM
	input string
	at    int
}

func decode(m *vm.VM) int {
	if m.Count() != 1 {
		m.BadArg(1, "expected 1 argument")
	}
	d := decoder{m: m, input: m.Text(1)}
	if len(d.input) >= 2 && (d.input[0] == 0 || d.input[1] == 0) {
		m.Raise("JSON parser does not support UTF-16 or UTF-32")
	}
	m.Charge(vm.ByteScanned, len(d.input))
	v := d.value(d.next(), 0)
	d.expect(d.next(), end, "the end")
	return m.Return(v)
}

func (d *decoder) expect(t token, kind, what string) {
	if t.kind != kind {
		d.m.Raise("Expected %s but found %s at character %d", what, t.kind, t.at+1)
	}
}

func (d *decoder) value(t token, depth int) vm.Value {
	if !t.value.IsNil() {
		return t.value
	}
	if t.kind != objectBegin {
		d.expect(t, arrayBegin, "value")
	}
	depth++
	if depth > min(decodeDepth.get(d.m), maxDepth) {
		d.m.Raise("Found too many nested data structures (%d) at character %d", depth, d.at)
	}
	table, closing, what := d.m.NewList(nil), arrayEnd, "comma or array end"
	if t.kind == objectBegin {
		closing, what = objectEnd, "comma or object end"
	}
	t = d.next()
	if t.kind == closing {
		return table.Value()
	}
	for i := 1; ; i, t = i+1, d.next() {
		if closing == arrayEnd {
			d.m.SetAt(table, i, d.value(t, depth))
		} else {
			d.expect(t, text, "object key string")
			d.expect(d.next(), colon, "colon")
			d.m.RawSet(table, t.value, d.value(d.next(), depth))
		}
		t = d.next()
		if t.kind == closing {
			return table.Value()
		}
		d.expect(t, comma, what)
	}
}

func (d *decoder) next() token {
	d.m.Charge(vm.JSONToken, 1)
	for d.at < len(d.input) && blank[d.input[d.at]] {
		d.at++
	}
	rest := d.input[d.at:]
	take := func(n int, kind string, v vm.Value) token {
		d.at += n
		return token{kind, d.at - n, v}
	}
	switch {
	case rest == "":
		return take(0, end, vm.Nil)
	case punctuation[rest[0]] != "":
		return take(1, punctuation[rest[0]], vm.Nil)
	case rest[0] == '"':
		return d.text()
	case strings.HasPrefix(rest, "true"):
		return take(4, "T_BOOLEAN", vm.True)
	case strings.HasPrefix(rest, "false"):
		return take(5, "T_BOOLEAN", vm.False)
	case strings.HasPrefix(rest, "null"):
		return take(4, "T_NULL", vm.Null)
	}
	number, mistake := d.number(rest)
	if n, ok := d.m.ToNumber(vm.String(number)); ok {
		return take(len(number), "T_NUMBER", vm.Number(n))
	}
	return take(0, mistake, vm.Nil)
}

// maxNumber is where a number is cut short. That is far longer than a double needs.
const maxNumber = 1024

func skipDigits(s string) string {
	for s != "" && s[0]-'0' <= 9 {
		s = s[1:]
	}
	return s
}

// decimalLength returns that of a number such as -0.25 with a delimiter after it, or else 0.
func decimalLength(s string) int {
	whole := strings.TrimPrefix(s, "-")
	rest := skipDigits(whole)
	if digits := len(whole) - len(rest); digits == 0 || (digits > 1 && whole[0] == '0') {
		return 0
	}
	rest = skipDigits(strings.TrimPrefix(rest, "."))
	if n := len(s) - len(rest); n <= maxNumber && (rest == "" || punctuation[rest[0]] != "" || blank[rest[0]]) {
		return n
	}
	return 0
}

// number returns the number that starts s, or else what is wrong.
func (d *decoder) number(s string) (number, mistake string) {
	after := skipDigits(s)
	if after != s && s[0] != '0' && (after == "" || punctuation[after[0]] != "") {
		return s[:len(s)-len(after)], ""
	}
	d.m.Charge(vm.JSONNumber, 1)
	if n := decimalLength(s); n > 0 {
		d.m.Charge(vm.JSONNumberByte, n)
		return s[:n], ""
	}
	d.m.Charge(vm.OddNumberByte, 8)
	strict, odd := decodeInvalid.get(d.m) == 0, lenient.MatchString(s[:min(len(s), 4)])
	if s[0] != '-' && s[0]-'0' > 9 && (strict || !odd) {
		return "", "invalid token"
	}
	if strict && odd {
		return "", "invalid number"
	}
	s = s[:min(len(s), maxNumber)]
	number = cNumber.FindString(s[:len(s)-len(strings.TrimLeft(s, "0123456789+-.abcdefinptxyABCDEFINPTXY"))])
	d.m.Charge(vm.JSONNumberByte, len(number))
	d.m.Charge(vm.OddNumberByte, len(number))
	return number, "invalid number"
}

func (d *decoder) text() token {
	start, out := d.at, vm.Buffer{VM: d.m}
	for d.at++; ; {
		rest := d.input[d.at:]
		n := 0
		for n < len(rest) && rest[n] != '"' && rest[n] != '\\' && rest[n] != 0 {
			n++
		}
		d.at += n
		if n == len(rest) || rest[n] == 0 {
			return token{kind: "unexpected end of string", at: d.at}
		}
		out.Add(rest[:n])
		if rest[n] == '"' {
			d.at++
			return token{text, start, out.Value()}
		}
		d.m.Charge(vm.JSONEscape, 1)
		decoded, length, mistake := unescape(rest[n:])
		if length == 0 {
			return token{kind: mistake, at: d.at}
		}
		out.Add(decoded)
		d.at += length
	}
}

func unescape(s string) (decoded string, length int, mistake string) {
	if len(s) > 1 {
		if i := strings.IndexByte(escapeLetters, s[1]); i >= 0 {
			return escapedBytes[i : i+1], 2, ""
		}
	}
	if !strings.HasPrefix(s, `\u`) {
		return "", 0, "invalid escape code"
	}
	c := codeUnit(s)
	if c >= 0 && !utf16.IsSurrogate(c) {
		return string(c), 6, ""
	}
	c = utf16.DecodeRune(c, codeUnit(s[min(6, len(s)):]))
	if c != unicode.ReplacementChar {
		return string(c), 12, ""
	}
	return "", 0, "invalid unicode escape code"
}

// codeUnit reads \uXXXX, or returns -1.
func codeUnit(s string) rune {
	if len(s) >= 6 && strings.HasPrefix(s, `\u`) {
		if n, err := strconv.ParseUint(s[2:6], 16, 16); err == nil {
			return rune(n)
		}
	}
	return -1
}
