package script

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/lua/number"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
	"github.com/mayfly/mayfly/fsm/resp"
)

const maxReplyDepth = 1000

var (
	lineEnd    = []byte("\r\n")
	lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")
)

func stringField(v vm.Value, name string) (string, bool) { return v.AsTable().Field(name).AsString() }

// errorLine cuts a text as Redis does, which treats it as a C string.
func errorLine(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return strings.TrimRight(text, "\r\n")
}

// reply writes a script's result. A node that builds no reply walks it all the
// same, so that each reaches a limit at the same point.
func (r *runner) reply(v vm.Value, depth int) {
	out := r.outer.Out
	r.Charge(vm.ReplyValue, 1)
	switch v.Type() {
	case vm.StringType:
		s, _ := v.AsString()
		r.Alloc(len(s) + 16)
		out.BulkString(s)
	case vm.NumberType:
		n, _ := v.AsNumber()
		out.Int64(number.Truncate(n))
	case vm.BoolType:
		if r.inner.RESP3 || v.IsTrue() {
			r.replyBool(v.IsTrue())
		} else {
			out.Null()
		}
	case vm.TableType:
		if depth == maxReplyDepth {
			r.Abort("reached lua stack limit")
		}
		if !r.replyScalar(v) {
			r.replyAggregate(v.AsTable(), depth+1)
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
func (r *runner) replyScalar(t vm.Value) bool {
	out := r.outer.Out
	charged := func(v vm.Value, name string) (string, bool) {
		s, ok := stringField(v, name)
		r.Alloc(len(s))
		r.Charge(vm.ReplyTable, 1)
		r.Charge(vm.ByteScanned, len(s))
		return s, ok
	}
	if text, ok := charged(t, "err"); ok {
		out.Error(errorLine(text))
	} else if text, ok := charged(t, "ok"); ok {
		text, _, _ = strings.Cut(text, "\x00")
		out.Status(text)
	} else if n, ok := t.AsTable().Field("double").AsNumber(); ok {
		r.Charge(vm.ReplyDouble, 1)
		out.Double(n)
	} else if digits, ok := charged(t, "big_number"); ok {
		digits = lineBreaks.Replace(digits)
		if out.RESP3 {
			out.Raw([]byte("(" + digits + "\r\n"))
		} else {
			out.BulkString(digits)
		}
	} else {
		verbatim := t.AsTable().Field("verbatim_string")
		format, hasFormat := charged(verbatim, "format")
		text, hasText := charged(verbatim, "string")
		switch {
		case !hasFormat || !hasText:
			return false
		case out.RESP3:
			format = lineBreaks.Replace((format + "   ")[:3])
			out.Raw(fmt.Appendf(nil, "=%d\r\n%s:%s\r\n", len(text)+4, format, text))
		default:
			out.BulkString(text)
		}
	}
	return true
}

func (r *runner) replyAggregate(t *vm.Table, depth int) {
	out, n := r.outer.Out, 0
	members := t.Field("map").AsTable()
	isMap := members != nil
	if !isMap {
		members = t.Field("set").AsTable()
	}
	if members == nil {
		for !t.At(n + 1).IsNil() {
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

func (r *runner) record(name string, v vm.Value) vm.Value { return r.NewRecord(name, v).Value() }

// value converts the first reply in b, which a command of this node wrote.
func (r *runner) value(b []byte) (v vm.Value, rest []byte) {
	r.Charge(vm.ReplyValue, 1)
	line, rest, _ := bytes.Cut(b[1:], lineEnd)
	n, _ := resp.ParseInt(line) // only some kinds have a number
	switch kind := b[0]; {
	case kind == ':':
		return vm.Number(float64(n)), rest
	case kind == '+':
		return r.record("ok", r.NewString(string(line))), rest
	case kind == '-':
		return r.record("err", r.NewString(string(line))), rest
	case kind == '(':
		return r.record("big_number", r.NewString(string(line))), rest
	case kind == ',':
		f, _ := strconv.ParseFloat(string(line), 64)
		return r.record("double", vm.Number(f)), rest
	case kind == '#':
		return vm.Bool(line[0] == 't'), rest
	case kind == '_':
		return vm.Nil, rest
	case n < 0:
		return vm.False, rest
	case kind == '$':
		return r.NewString(string(rest[:n])), rest[n+2:]
	case kind == '=':
		t := r.NewRecord("string", r.NewString(string(rest[4:n])))
		r.RawSet(t, vm.String("format"), vm.String(string(rest[:3])))
		return r.record("verbatim_string", t.Value()), rest[n+2:]
	case kind == '%' || kind == '~':
		return r.members(rest, int(n), kind == '%')
	}
	items := make([]vm.Value, n)
	for i := range items {
		items[i], rest = r.value(rest)
	}
	return r.NewList(items).Value(), rest
}

func (r *runner) members(b []byte, n int, isMap bool) (vm.Value, []byte) {
	t := r.NewList(nil)
	for range n {
		key, rest := r.value(b)
		v := vm.True
		b = rest
		if isMap {
			v, b = r.value(b)
		}
		r.RawSet(t, key, v)
	}
	if isMap {
		return r.record("map", t.Value()), b
	}
	return r.record("set", t.Value()), b
}
