package script

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
	"github.com/mayfly/mayfly/fsm/resp"
)

const maxReplyDepth = 1000

var (
	lineEnd    = []byte("\r\n")
	lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")
)

func stringField(v vm.Value, name lua.LString) (string, bool) {
	t, _ := v.(*vm.Table)
	s, ok := t.Field(name).(lua.LString)
	return string(s), ok
}

// errorLine cuts a text as Redis does, which treats it as a C string.
func errorLine(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return strings.TrimRight(text, "\r\n")
}

// reply writes a script's result. A node that builds no reply walks it all the
// same, so that each reaches a limit at the same point.
func (r *runner) reply(v vm.Value, depth int) {
	out := r.outer.Out
	r.Step(4)
	switch v := v.(type) {
	case lua.LString:
		r.Alloc(len(v) + 16)
		out.BulkString(string(v))
	case lua.LNumber:
		out.Int64(vm.Truncate(float64(v)))
	case lua.LBool:
		if r.inner.RESP3 || bool(v) {
			r.replyBool(bool(v))
		} else {
			out.Null()
		}
	case *vm.Table:
		if depth == maxReplyDepth {
			r.Abort("reached lua stack limit")
		}
		if !r.replyScalar(v) {
			r.replyAggregate(v, depth+1)
		}
	default:
		out.Null()
	}
}

func (r *runner) replyBool(b bool) {
	if r.inner.RESP3 {
		r.outer.Out.Bool(b)
	} else {
		r.outer.Out.Flag(b)
	}
}

// replyScalar writes a table that stands for a single value, if it is one.
func (r *runner) replyScalar(t *vm.Table) bool {
	out := r.outer.Out
	charged := func(v vm.Value, name lua.LString) (string, bool) {
		s, ok := stringField(v, name)
		r.Alloc(len(s))
		r.Step(1 + len(s)/8)
		return s, ok
	}
	if text, ok := charged(t, "err"); ok {
		out.Error(errorLine(text))
	} else if text, ok := charged(t, "ok"); ok {
		text, _, _ = strings.Cut(text, "\x00")
		out.Status(text)
	} else if n, ok := t.Field("double").(lua.LNumber); ok {
		r.Step(10)
		out.Double(float64(n))
	} else if digits, ok := charged(t, "big_number"); ok {
		digits = lineBreaks.Replace(digits)
		if out.RESP3 {
			out.Raw([]byte("(" + digits + "\r\n"))
		} else {
			out.BulkString(digits)
		}
	} else {
		format, hasFormat := charged(t.Field("verbatim_string"), "format")
		text, hasText := charged(t.Field("verbatim_string"), "string")
		switch {
		case !hasFormat || !hasText:
			return false
		case out.RESP3:
			out.Raw(fmt.Appendf(nil, "=%d\r\n%s:%s\r\n", len(text)+4, lineBreaks.Replace((format + "   ")[:3]), text))
		default:
			out.BulkString(text)
		}
	}
	return true
}

func (r *runner) replyAggregate(t *vm.Table, depth int) {
	out, n := r.outer.Out, 0
	members, isMap := t.Field("map").(*vm.Table)
	if !isMap {
		members, _ = t.Field("set").(*vm.Table)
	}
	if members == nil {
		for t.At(n+1) != lua.LNil {
			n++
		}
		out.Array(n)
		for i := range n {
			r.reply(t.At(i+1), depth)
		}
		return
	}
	for range r.Pairs(members) {
		n++
	}
	if isMap {
		out.Map(n)
	} else {
		out.Set(n)
	}
	for key, v := range r.Pairs(members) {
		r.reply(key, depth)
		if isMap {
			r.reply(v, depth)
		}
	}
}

// value converts the first reply in b, which a command of this node wrote.
func (r *runner) value(b []byte) (v vm.Value, rest []byte) {
	r.Step(4)
	line, rest, _ := bytes.Cut(b[1:], lineEnd)
	n, _ := resp.ParseInt(line) // only some kinds have a number
	switch kind := b[0]; {
	case kind == ':':
		return lua.LNumber(n), rest
	case kind == '+':
		return r.NewRecord("ok", r.NewString(string(line))), rest
	case kind == '-':
		return r.NewRecord("err", r.NewString(string(line))), rest
	case kind == '(':
		return r.NewRecord("big_number", r.NewString(string(line))), rest
	case kind == ',':
		f, _ := strconv.ParseFloat(string(line), 64)
		return r.NewRecord("double", lua.LNumber(f)), rest
	case kind == '#':
		return lua.LBool(line[0] == 't'), rest
	case kind == '_':
		return lua.LNil, rest
	case n < 0:
		return lua.LFalse, rest
	case kind == '$':
		return r.NewString(string(rest[:n])), rest[n+2:]
	case kind == '=':
		t := r.NewRecord("string", r.NewString(string(rest[4:n])))
		r.RawSet(t, lua.LString("format"), lua.LString(rest[:3]))
		return r.NewRecord("verbatim_string", t), rest[n+2:]
	case kind == '%' || kind == '~':
		return r.members(rest, int(n), kind == '%')
	}
	items := make([]vm.Value, n)
	for i := range items {
		items[i], rest = r.value(rest)
	}
	return r.NewList(items), rest
}

func (r *runner) members(b []byte, n int, isMap bool) (vm.Value, []byte) {
	t := r.NewList(nil)
	for range n {
		key, rest := r.value(b)
		var v vm.Value = lua.LTrue
		b = rest
		if isMap {
			v, b = r.value(b)
		}
		r.RawSet(t, key, v)
	}
	if isMap {
		return r.NewRecord("map", t), b
	}
	return r.NewRecord("set", t), b
}
