package rdb

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// Visitor is given the contents of a file in order. It may not keep its
// arguments. An error that it returns ends the reading.
type Visitor interface {
	// Piece gets each piece of each key's value.
	Piece(key *Key, piece *Value, first bool) error
	// Function gets the source of a library.
	Function(code []byte) error
	// Feed gets the arguments of an EXPIRE.FEED ADD or, if the second is "events", of a FEED ADD.
	Feed(db int, args [][]byte) error
}

// Header is what a file says about itself.
type Header struct {
	Version int
	// LinkDB is the database selected on the replication link that the file came by.
	LinkDB int
	// Part is nil unless the file has only one shard's keys.
	Part *Part
}

type fileReader struct {
	*decoder
	Header
	visitor Visitor
	key     Key
	// valkey marks a file from Valkey 9 or later, which numbers new types in its own way.
	valkey bool
}

// ReadFile reads one file, and leaves r just past it. The checksum comes last,
// so a damaged file is visited before it is refused. A fault of the file's is a
// *FormatError. Any version is read for as long as its types are known.
func ReadFile(r *bufio.Reader, visitor Visitor) (Header, error) {
	f := &fileReader{visitor: visitor}
	f.decoder = newDecoder(input{source: r}, math.MaxInt64, func(piece *Value, first bool) error {
		return visitor.Piece(&f.key, piece, first)
	})
	_, f.skips = visitor.(Skipper)
	f.magic()
	for f.ok() {
		if kind := f.byte(); kind == opEnd {
			f.verify()
			break
		} else if f.ok() {
			f.record(kind)
		}
	}
	return f.Header, f.err
}

func (f *fileReader) magic() {
	magic := string(f.fixed(len("REDIS0012")))
	digits, redis := strings.CutPrefix(magic, "REDIS")
	if !redis {
		digits, f.valkey = strings.CutPrefix(magic, "VALKEY")
	}
	version, err := strconv.ParseUint(digits, 10, 16)
	f.Version = int(version)
	if err != nil || version == 0 || (!redis && !f.valkey) {
		f.stop(&FormatError{Cause: fmt.Sprintf("not an RDB file: it starts with %q", magic)})
	}
}

func (f *fileReader) record(kind byte) {
	switch kind {
	case opSelect:
		db := f.length()
		f.key.DB = int(db)
		if db >= keyspace.MaxDatabases {
			f.fail("database %d is in use, and Mayfly has only 0 to %d", db, keyspace.MaxDatabases-1)
		}
	case opDeadlineMs:
		f.key.Deadline = deadline(int64(f.uint64()))
	case opDeadlineSeconds:
		f.key.Deadline = deadline(signed(f.fixed(4)) * 1000)
	case opAux:
		f.aux(string(f.appendString(nil)), f.appendString([]byte{}))
	case opSlotInfo:
		_, _, _ = f.length(), f.length(), f.length()
	case opResize:
		_, _ = f.length(), f.length()
	case opIdle:
		f.length()
	case opFrequency:
		f.byte()
	case opFunction:
		if code := f.appendString(nil); f.ok() {
			f.stop(f.visitor.Function(code))
		}
	case opFunctionDraft:
		f.fail("it has a function in the format of a Redis 7.0 release candidate")
	case opModuleAux:
		f.reject("it has data of the module type %s, and Mayfly has no modules", moduleName(f.length()))
		(&items{decoder: f.decoder}).skipRest()
		f.finishValue(nil)
	default:
		f.keyAndValue(kind)
	}
}

// deadline keeps a time at or before the epoch from meaning "never".
func deadline(ms int64) keyspace.Deadline { return keyspace.Deadline(max(ms, 1)) }

func (f *fileReader) keyAndValue(kind byte) {
	unknown := &FormatError{Offset: f.offset + int64(f.used) - 1}
	f.key.Name = f.appendString(f.key.Name[:0])
	named := &f.key
	if !f.ok() {
		named = nil
	}
	switch {
	case f.valkey && kind == typeValkeyHashTTL:
		f.valkeyHash()
	case kind == typeModule:
		f.moduleValue()
	case kind == typeModuleDraft:
		f.fail(noModules, moduleName(f.length()))
	case !known(kind) || f.valkey && kind > typeStreamActive:
		// What was read as a name may be none, so this comes ahead of any fault in that.
		unknown.Cause = fmt.Sprintf("it has a record of type %d, which Mayfly does not know; "+
			"the file's RDB version is %d", kind, f.Version)
		f.err = nil
		f.stop(unknown)
	default:
		f.value(kind)
	}
	f.finishValue(named)
	f.key.Deadline, f.key.Channel, f.counters, f.extras = 0, nil, nil, nil
}

func (f *fileReader) aux(name string, content []byte) {
	switch name {
	case "repl-stream-db":
		db, _ := strconv.Atoi(string(content)) // without it, the link selects a database first
		f.LinkDB = max(db, 0)
	case auxChannel:
		f.key.Channel = content
	case auxCounters:
		f.counters = content
	case auxExtras:
		f.extras = content
	case auxFeed:
		if args := f.words(content); f.ok() {
			f.stop(f.visitor.Feed(f.key.DB, args))
		}
	case auxPart:
		f.part(content)
	case auxUser, auxSetting:
		f.config(name, content)
	default:
		if strings.HasPrefix(name, auxPrefix) {
			f.fail("it has the field %.80q, from a newer Mayfly", name)
		}
	}
}

func (f *fileReader) verify() {
	const checksumVersion = 5
	f.settle()
	if f.Version < checksumVersion {
		return
	}
	computed, offset := f.sum, f.offset
	// Redis stores zero when rdbchecksum is off.
	if stored := f.uint64(); stored != 0 && stored != computed {
		f.stop(&FormatError{
			Offset: offset, Cause: fmt.Sprintf("the checksum is %016x, and the content gives %016x", stored, computed),
		})
	}
	f.settle()
}

const (
	// footerBytes end a payload: the version and the checksum.
	footerBytes = 10
	// payloadAllowance lets the longest string through.
	payloadAllowance = maxStringBytes + 1<<20
)

// Intact reports whether a payload has a known version and the right checksum.
func Intact(payload []byte) bool {
	end := len(payload) - footerBytes
	return end >= 0 && binary.LittleEndian.Uint16(payload[end:]) <= NewestVersion &&
		binary.LittleEndian.Uint64(payload[end+2:]) == checksum(0, payload[:end+2])
}

func payloadInput(payload []byte) input {
	return input{window: payload[:max(len(payload)-footerBytes, 0)]}
}

// ReadPayload visits the pieces of the value in a DUMP payload that is Intact.
// It refuses one that expands to more than 512 MiB, at 32 bytes extra an element.
func ReadPayload(payload []byte, visit func(piece *Value, first bool) error) error {
	return ReadMeteredPayload(nil, payload, visit)
}

// ReadMeteredPayload is ReadPayload that charges for undoing compression. A visitor could not, since
// a payload may turn out to be unsound before its first piece.
func ReadMeteredPayload(m *meter.Meter, payload []byte, visit func(piece *Value, first bool) error) error {
	d := newDecoder(payloadInput(payload), payloadAllowance, visit)
	d.meter = m
	return d.payload()
}

func (d *decoder) payload() error {
	if kind := d.byte(); known(kind) {
		d.value(kind)
	} else if kind == typeModule && !d.levelOne {
		d.moduleValue()
	} else {
		d.fail("the type %d is unknown", kind)
	}
	if d.pieces == 0 {
		d.fail("the value is empty")
	}
	return d.err
}

// ReadFunctions returns the libraries' sources in a FUNCTION DUMP payload that is Intact.
func ReadFunctions(payload []byte) (codes [][]byte, err error) {
	d := newDecoder(payloadInput(payload), payloadAllowance, nil)
	for d.used < len(d.window) {
		if d.byte() != opFunction {
			d.fail("given type is not a function")
		}
		codes = append(codes, d.text())
		d.spend(elementBytes)
	}
	return codes, d.err
}
