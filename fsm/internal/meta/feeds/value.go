package feeds

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/mayfly/mayfly/fsm/internal/data/strs"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/bloom"
	"github.com/mayfly/mayfly/keyspace/document"
	"github.com/mayfly/mayfly/keyspace/hash"
	"github.com/mayfly/mayfly/keyspace/list"
	"github.com/mayfly/mayfly/keyspace/set"
	"github.com/mayfly/mayfly/keyspace/stream"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// An entry holds at most maxValueBytes of a value, and each string in a
// collection counts for stringCharge more than its length. The bytes made here
// are replicated state: both numbers, and JSON's escapes, which a test pins, are
// part of the log's meaning.
const (
	maxValueBytes = 64 << 10
	stringCharge  = 4
)

// appendValue adds the fields that describe a value, as it is at the entry's deadline.
func appendValue(pairs [][]byte, e keyspace.Entry) [][]byte {
	var x excerpt
	var value []byte
	switch e.Type {
	case keyspace.String:
		value, x.truncated = strs.AppendRange(nil, e, 0, maxValueBytes), strs.Len(e) > maxValueBytes
	case keyspace.JSON:
		root := document.Root(e)
		value, x.truncated = root.AppendUpTo(nil, maxValueBytes), root.Len() > maxValueBytes
	case keyspace.Bloom:
		total := e.Object.(*bloom.Filter).Total()
		value = fmt.Appendf(nil, `{"capacity":%d,"items":%d}`, total.Capacity, total.Items)
	default:
		x.gather(e)
		value = x.toJSON(e.Type)
	}
	return x.appendFlags(append(pairs, []byte("value"), value))
}

func (x *excerpt) appendFlags(pairs [][]byte) [][]byte {
	if x.binary {
		pairs = append(pairs, []byte("encoding"), []byte("base64"))
	}
	if x.truncated {
		pairs = append(pairs, []byte("truncated"), []byte("1"))
	}
	return pairs
}

// excerpt is as many whole elements from the start of a collection as fit.
type excerpt struct {
	elements          [][]string
	size              int
	binary, truncated bool
}

// add takes an element, made of strings, and reports whether it fitted.
func (x *excerpt) add(parts ...[]byte) bool {
	for _, p := range parts {
		x.size += len(p) + stringCharge
	}
	x.truncated = x.size > maxValueBytes
	if x.truncated {
		return false
	}
	element := make([]string, len(parts))
	for i, p := range parts {
		element[i], x.binary = string(p), x.binary || !utf8.Valid(p)
	}
	x.elements = append(x.elements, element)
	return true
}

func (x *excerpt) gather(e keyspace.Entry) {
	switch e.Type {
	case keyspace.List:
		list.Of(e).All()(func(element []byte) bool { return x.add(element) })
	case keyspace.Set:
		set.All(e)(func(member []byte) bool { return x.add(member) })
	case keyspace.ZSet:
		zset.Of(e).All()(func(member []byte, score float64) bool { return x.add(member, resp.AppendFloat(nil, score)) })
	case keyspace.Hash:
		// A field that died before its key may not have been removed yet.
		hash.All(e)(func(f hash.Field) bool {
			return f.Deadline.Passed(keyspace.Millis(e.Deadline)) || x.add(f.Name, f.Value)
		})
	case keyspace.Stream:
		e.Object.(*stream.Stream).All()(x.addEntry)
	}
}

func (x *excerpt) addEntry(e stream.Entry) bool {
	parts := [][]byte{e.ID.Append(nil)}
	for field, value := range e.Fields {
		parts = append(parts, field, value)
		if len(parts)*stringCharge > maxValueBytes {
			break
		}
	}
	return x.add(parts...)
}

// encode puts every string in base64, if JSON cannot hold one of them as it is.
func (x *excerpt) encode() {
	if x.binary {
		for _, element := range x.elements {
			for i, s := range element {
				element[i] = base64.StdEncoding.EncodeToString([]byte(s))
			}
		}
	}
}

func (x *excerpt) toJSON(t keyspace.Type) []byte {
	x.encode()
	switch t {
	case keyspace.Hash:
		fields := make(map[string]string, len(x.elements))
		for _, pair := range x.elements {
			fields[pair[0]] = pair[1]
		}
		return marshal(fields)
	case keyspace.List, keyspace.Set:
		return marshal(append([]string{}, slices.Concat(x.elements...)...))
	}
	return marshal(append([][]string{}, x.elements...))
}

// marshal writes a map's keys in order.
func marshal[T map[string]string | []string | [][]string](v T) []byte {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	_ = e.Encode(v) // strings always encode, and a Buffer takes every write
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}
