// Package rdb reads and writes Redis's RDB files and DUMP payloads. It knows the
// format alone: values go in and come out as plain elements, in whichever
// encoding they were stored.
//
// Input is not trusted. Memory is taken only for bytes that have arrived, never
// on the word of a length.
package rdb

import (
	"cmp"
	"hash/crc64"
	"iter"

	"github.com/mayfly/mayfly/keyspace"
)

// The versions that can be written: those of Redis 5 and of Redis 7.4 to 8.0.
const (
	OldestVersion = 9
	NewestVersion = 12
)

// The versions that brought something new to store.
const (
	// FunctionVersion is the first that holds function libraries.
	FunctionVersion      = 10
	streamCounterVersion = 10
	activeTimeVersion    = 11
	fieldDeadlineVersion = 12
)

// Key is what a file says about a key besides its value.
type Key struct {
	DB       int
	Name     []byte
	Deadline keyspace.Deadline
	// Channel is where its expiry is to be announced, or nil.
	Channel []byte
}

// Value is a value to write, or a piece of one that has been read.
//
// A reader cuts a large value into pieces of about 256 KiB. Each is a sound value
// by itself, so it can be written as a payload, and the whole is what comes of
// adding them up in order. A piece is valid only while it is being visited. A JSON
// document is always one piece.
type Value struct {
	Type keyspace.Type
	// Len counts the bytes of a string, of a document's text or of a filter's bits, and the elements of anything else.
	Len int
	// Elements may be run more than once. Where Len counts bytes, they are runs of those.
	Elements iter.Seq[Element]
	// FieldDeadline is the earliest Deadline of an element, or zero.
	FieldDeadline keyspace.Deadline
	// Stream is the rest of a stream. A later piece's replaces an earlier one's,
	// except that groups, consumers and pending entries add up.
	Stream Stream
	Bloom  Bloom
}

// Element is one member of a value of any type.
type Element struct {
	// Data is the bytes, the element, the member or the field's name.
	Data  []byte
	Score float64
	// Value and Deadline belong to a hash field.
	Value    []byte
	Deadline keyspace.Deadline
	// ID and Pairs, the names and values in turn, make a stream entry.
	ID    ID
	Pairs [][]byte
}

// ID identifies a stream entry.
type ID struct{ Ms, Seq uint64 }

func (id ID) compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Ms, other.Ms), cmp.Compare(id.Seq, other.Seq))
}

// Stream is what a stream holds besides its entries.
type Stream struct {
	LastID, MaxDeletedID ID
	EntriesAdded         uint64
	Groups               []Group
	Extras               Extras
}

// Group is a consumer group.
type Group struct {
	Name   []byte
	LastID ID
	// EntriesRead is -1 if unknown.
	EntriesRead int64
	Consumers   []Consumer
	// Pending is in order of ID.
	Pending []Pending
}

// Consumer is a member of a group. Active is -1 if it has never been given an entry.
type Consumer struct {
	Name         []byte
	Seen, Active keyspace.Millis
}

// Pending is an entry that has been delivered and not acknowledged.
type Pending struct {
	ID ID
	// Consumer is an index into the group's Consumers.
	Consumer   int
	Delivered  keyspace.Millis
	Deliveries uint64
}

// Version returns the lowest version from which Redis gets all of the value.
func (v *Value) Version() int {
	if v.FieldDeadline != 0 {
		return fieldDeadlineVersion
	}
	if v.Type != keyspace.Stream {
		return OldestVersion
	}
	for _, g := range v.Stream.Groups {
		for _, c := range g.Consumers {
			if c.Active != c.Seen {
				return activeTimeVersion
			}
		}
	}
	if s := &v.Stream; len(s.Groups) > 0 || s.MaxDeletedID != (ID{}) || s.EntriesAdded != uint64(v.Len) {
		return streamCounterVersion
	}
	return OldestVersion
}

// The byte that starts a key gives its type and encoding.
const (
	typeString           = 0
	typeList             = 1
	typeSet              = 2
	typeZSetText         = 3
	typeHash             = 4
	typeZSet             = 5
	typeModuleDraft      = 6
	typeModule           = 7
	typeHashZipmap       = 9
	typeListZiplist      = 10
	typeSetIntset        = 11
	typeZSetZiplist      = 12
	typeHashZiplist      = 13
	typeListZiplists     = 14
	typeStream           = 15
	typeHashListpack     = 16
	typeZSetListpack     = 17
	typeListListpacks    = 18
	typeStreamCounters   = 19
	typeSetListpack      = 20
	typeStreamActive     = 21
	typeHashTTLDraft     = 22
	typeHashPackTTLDraft = 23
	typeHashTTL          = 24
	typeHashPackTTL      = 25
)

// typeValkeyHashTTL is a hash with field deadlines in a file of Valkey 9.
const typeValkeyHashTTL = 22

// Any other record starts with one of these.
const (
	opSlotInfo = 244 + iota
	opFunction
	opFunctionDraft
	opModuleAux
	opIdle
	opFrequency
	opAux
	opResize
	opDeadlineMs
	opDeadlineSeconds
	opSelect
	opEnd
)

// What only Mayfly has travels in auxiliary fields, which Redis and Valkey pass
// over. A name ends in the version of its content.
const (
	auxPrefix = "mayfly-"
	// auxChannel is the next key's Channel.
	auxChannel = auxPrefix + "channel-1"
	// auxCounters is those counters of the next key, a stream, that the file's
	// version has no place for.
	auxCounters = auxPrefix + "stream-1"
	// auxExtras is the Extras of the next key, a stream.
	auxExtras = auxPrefix + "stream-extras-1"
	// auxFeed is a listpack of the arguments of EXPIRE.FEED ADD.
	auxFeed = auxPrefix + "feed-1"
)

var jones = crc64.MakeTable(0x95AC9329AC4BC9B5)

// checksum continues Redis's CRC, which lacks the inversions that Go's has.
func checksum(sum uint64, p []byte) uint64 { return ^crc64.Update(^sum, jones, p) }
