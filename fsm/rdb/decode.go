package rdb

import (
	"math"
	"strconv"

	"github.com/mayfly/mayfly/keyspace"
)

const (
	pieceBytes = 256 << 10
	// elementBytes is what an element counts for beside its own bytes.
	elementBytes = 32
	// maxFieldDeadline is the latest that Redis accepts in a file.
	maxFieldDeadline = 1<<48 - 1
)

// decoder turns encoded values into pieces.
type decoder struct {
	input
	// visit gets each piece, and whether it starts its value.
	visit func(piece *Value, first bool) error
	// allowance is how much more may be decoded. Compression and the field names
	// that stream entries share let a small input stand for a very large value.
	allowance int64
	// counters and extras are the contents of the auxCounters and auxExtras fields for the next value.
	counters, extras []byte
	levelOne         bool
	// With skips, a fault in the content of a value is kept as its rejection, and the reading goes on.
	skips     bool
	rejection string

	piece    Value
	pieces   int
	elements []Element
	// arena holds the elements' bytes, and size counts them for the piece.
	arena  []byte
	size   int
	packed []byte
	cursor cursor
}

func newDecoder(in input, allowance int64, visit func(*Value, bool) error) *decoder {
	d := &decoder{input: in, allowance: allowance, visit: visit}
	d.piece.Elements = func(yield func(Element) bool) {
		for i := 0; i < len(d.elements) && yield(d.elements[i]); i++ {
		}
	}
	return d
}

func (d *decoder) spend(n int) {
	d.allowance -= int64(n)
	if d.allowance < 0 {
		d.fail("the value is too large once expanded")
	}
}

// keep copies bytes for the piece's lifetime.
func (d *decoder) keep(p []byte) []byte {
	start := len(d.arena)
	d.arena = append(d.arena, p...)
	return d.keptSince(start)
}

func (d *decoder) text() []byte {
	start := len(d.arena)
	d.arena = d.appendString(d.arena)
	return d.keptSince(start)
}

func (d *decoder) keptSince(start int) []byte {
	d.size += len(d.arena) - start
	d.spend(len(d.arena) - start)
	return d.arena[start:len(d.arena):len(d.arena)]
}

func (d *decoder) add(e Element) {
	d.elements = append(d.elements, e)
	if d.piece.Type == keyspace.String {
		d.piece.Len += len(e.Data)
	} else {
		d.piece.Len++
	}
	if earliest := &d.piece.FieldDeadline; e.Deadline != 0 && (*earliest == 0 || e.Deadline < *earliest) {
		*earliest = e.Deadline
	}
	d.spend(elementBytes)
	d.size += elementBytes
	if d.size >= pieceBytes {
		d.emit()
	}
}

func (d *decoder) emit() {
	if d.ok() && d.rejection == "" {
		d.stop(d.visit(&d.piece, d.pieces == 0))
	}
	d.pieces++
	d.elements, d.arena, d.size = d.elements[:0], d.arena[:0], 0
	d.piece.Len, d.piece.FieldDeadline = 0, 0
}

// times repeats fn as often as the next length says.
func (d *decoder) times(fn func()) {
	for n := d.length(); n > 0 && d.ok(); n-- {
		fn()
	}
}

// unpack reads a packed string and repeats fn until that has taken every item.
func (d *decoder) unpack(l layout, fn func(c *cursor)) {
	d.packed = d.appendString(d.packed[:0])
	d.spend(len(d.packed) / 2) // its items are counted as well
	if !d.ok() {
		return
	}
	window := d.window
	for d.cursor.open(&d.input, l, d.packed); d.cursor.more(); {
		fn(&d.cursor)
	}
	d.passOver(window)
}

var valueTypes = [...]keyspace.Type{
	typeString:           keyspace.String,
	typeList:             keyspace.List,
	typeListZiplist:      keyspace.List,
	typeListZiplists:     keyspace.List,
	typeListListpacks:    keyspace.List,
	typeSet:              keyspace.Set,
	typeSetIntset:        keyspace.Set,
	typeSetListpack:      keyspace.Set,
	typeZSet:             keyspace.ZSet,
	typeZSetText:         keyspace.ZSet,
	typeZSetZiplist:      keyspace.ZSet,
	typeZSetListpack:     keyspace.ZSet,
	typeHash:             keyspace.Hash,
	typeHashZipmap:       keyspace.Hash,
	typeHashZiplist:      keyspace.Hash,
	typeHashListpack:     keyspace.Hash,
	typeHashTTL:          keyspace.Hash,
	typeHashTTLDraft:     keyspace.Hash,
	typeHashPackTTL:      keyspace.Hash,
	typeHashPackTTLDraft: keyspace.Hash,
	typeStream:           keyspace.Stream,
	typeStreamCounters:   keyspace.Stream,
	typeStreamActive:     keyspace.Stream,
}

func known(kind byte) bool { return int(kind) < len(valueTypes) && valueTypes[kind] != keyspace.None }

// value reads a value of a known kind. An empty collection gives no piece.
func (d *decoder) value(kind byte) {
	d.piece.Type, d.piece.Stream, d.pieces = valueTypes[kind], Stream{}, 0
	switch kind {
	case typeString:
		d.stringRuns(d.addRun)
	case typeList, typeSet:
		d.times(d.member)
	case typeListZiplist:
		d.unpack(ziplist, d.packedMember)
	case typeListZiplists:
		d.times(func() { d.unpack(ziplist, d.packedMember) })
	case typeListListpacks:
		d.times(d.listNode)
	case typeSetIntset:
		d.unpack(intset, d.packedMember)
	case typeSetListpack:
		d.unpack(listpack, d.packedMember)
	case typeZSet:
		d.times(func() { d.addScored(d.text(), math.Float64frombits(d.uint64())) })
	case typeZSetText:
		d.times(func() { d.addScored(d.text(), d.textScore()) })
	case typeZSetZiplist:
		d.unpack(ziplist, d.packedScored)
	case typeZSetListpack:
		d.unpack(listpack, d.packedScored)
	case typeHash:
		d.times(func() { d.add(Element{Data: d.text(), Value: d.text()}) })
	case typeHashZipmap:
		d.unpack(zipmap, d.packedField)
	case typeHashZiplist:
		d.unpack(ziplist, d.packedField)
	case typeHashListpack:
		d.unpack(listpack, d.packedField)
	case typeHashTTL:
		d.timedFields(d.uint64() - 1)
	case typeHashTTLDraft:
		d.timedFields(0)
	case typeHashPackTTL:
		d.uint64() // the earliest deadline, which the fields repeat
		d.unpack(listpack, d.packedTimedField)
	case typeHashPackTTLDraft:
		d.unpack(listpack, d.packedTimedField)
	default:
		d.stream(kind)
	}
	if len(d.elements) > 0 || (kind == typeString && d.pieces == 0) {
		d.emit()
	}
}

func (d *decoder) addRun(p []byte) {
	for len(p) > 0 && d.ok() {
		n := min(len(p), pieceBytes)
		d.add(Element{Data: d.keep(p[:n])})
		p = p[n:]
	}
}

func (d *decoder) member() { d.add(Element{Data: d.text()}) }

func (d *decoder) packedMember(c *cursor) { d.add(Element{Data: d.keep(c.text())}) }

func (d *decoder) listNode() {
	const plain, packed = 1, 2
	switch container := d.length(); container {
	case plain:
		d.member()
	case packed:
		d.unpack(listpack, d.packedMember)
	default:
		d.fail("a list has a node of the unknown kind %d", container)
	}
}

func (d *decoder) addScored(member []byte, score float64) {
	if math.IsNaN(score) {
		d.reject("a score is not a number")
	}
	d.add(Element{Data: member, Score: score})
}

func parseScore(text []byte) float64 {
	score, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return math.NaN()
	}
	return score
}

func (d *decoder) textScore() float64 {
	switch n := d.byte(); n {
	case 253:
		return math.NaN()
	case 254:
		return math.Inf(1)
	case 255:
		return math.Inf(-1)
	default:
		var text []byte
		d.runs(int(n), func(p []byte) { text = append(text, p...) })
		return parseScore(text)
	}
}

func (d *decoder) packedScored(c *cursor) { d.addScored(d.keep(c.text()), parseScore(c.text())) }

func (d *decoder) packedField(c *cursor) {
	d.add(Element{Data: d.keep(c.text()), Value: d.keep(c.text())})
}

func (d *decoder) packedTimedField(c *cursor) {
	d.add(Element{Data: d.keep(c.text()), Value: d.keep(c.text()), Deadline: d.fieldDeadline(uint64(c.integer()))})
}

// timedFields reads fields whose deadlines are counted from base, with zero for none.
func (d *decoder) timedFields(base uint64) {
	d.times(func() {
		at := d.length()
		if at != 0 {
			at += base
		}
		d.add(Element{Deadline: d.fieldDeadline(at), Data: d.text(), Value: d.text()})
	})
}

// valkeyHash reads fields that are each followed by a deadline, which is negative for none.
func (d *decoder) valkeyHash() {
	d.piece.Type, d.piece.Stream, d.pieces = keyspace.Hash, Stream{}, 0
	d.times(func() {
		field := Element{Data: d.text(), Value: d.text()}
		if at := int64(d.uint64()); at >= 0 {
			field.Deadline = min(deadline(at), maxFieldDeadline)
		}
		d.add(field)
	})
	if len(d.elements) > 0 {
		d.emit()
	}
}

func (d *decoder) fieldDeadline(at uint64) keyspace.Deadline {
	if at > maxFieldDeadline {
		d.reject("a hash field has the impossible deadline %d", at)
	}
	return keyspace.Deadline(at)
}
