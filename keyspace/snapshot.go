package keyspace

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// The versions differ in the number of databases whose keys are counted at the start. The wide one is written
// only if the keys need it, which they cannot below level 2.
const (
	snapshotVersion     = 1
	wideSnapshotVersion = 2
)

// A saved key starts with the low three bits of its Type and these flags, most of which say what follows the key.
const (
	savedDeadline = 1 << (3 + iota)
	savedObject
	savedFieldDeadline
	savedChannel
	// savedHighType adds 8 to the Type.
	savedHighType

	savedTypeMask = savedDeadline - 1
	savedLimit    = savedHighType << 1
)

// Save writes the view through Each, and flushes e. Keyspaces with equal content and equal seeds
// give equal bytes. The seed itself is not written.
func (v *View) Save(e *Encoder) error {
	version, counts := uint64(snapshotVersion), v.keys[:Databases]
	if slices.Max(v.keys[Databases:]) > 0 {
		version, counts = wideSnapshotVersion, v.keys[:]
	}
	e.Uint(version)
	for _, n := range counts {
		e.Uint(uint64(n))
	}
	err := v.Each(func(_ int, key []byte, entry Entry) error {
		saveEntry(e, key, &entry)
		return e.Err()
	})
	if err != nil {
		return err
	}
	return e.Flush()
}

func saveEntry(enc *Encoder, key []byte, e *Entry) {
	flags := uint64(e.Type) & savedTypeMask
	if e.Type > savedTypeMask {
		flags |= savedHighType
	}
	if e.Deadline != 0 {
		flags |= savedDeadline
	}
	if e.FieldDeadline != 0 {
		flags |= savedFieldDeadline
	}
	if e.Channel != nil {
		flags |= savedChannel
	}
	if e.Object != nil {
		flags |= savedObject
	}
	if flags&^savedDeadline <= savedTypeMask && enc.w.Available() >= len(key)+len(e.Packed)+4*binary.MaxVarintLen64 {
		// Most entries are plain and small, and are built in the buffer with one call instead of six.
		buf := appendSized(binary.AppendUvarint(enc.w.AvailableBuffer(), flags), key)
		if e.Deadline != 0 {
			buf = binary.AppendVarint(buf, int64(e.Deadline))
		}
		enc.raw(appendSized(buf, e.Packed))
		return
	}
	enc.Uint(flags)
	enc.Bytes(key)
	if e.Deadline != 0 {
		enc.Int(int64(e.Deadline))
	}
	if e.FieldDeadline != 0 {
		enc.Int(int64(e.FieldDeadline))
	}
	if e.Channel != nil {
		enc.Bytes(e.Channel)
	}
	if e.Object != nil {
		e.Object.Encode(enc)
	} else {
		enc.Bytes(e.Packed)
	}
}

func appendSized(buf, p []byte) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(p))), p...)
}

// Load reads what Save wrote from a keyspace with the given seed, and leaves d just after it. It
// calls object to read what an Object's Encode wrote. Every key gets the hint zero.
func Load(d *Decoder, seed uint64, object func(Type, *Decoder) (Object, error)) (*Keyspace, error) {
	k := New(seed)
	if err := k.load(d, object); err != nil {
		return nil, fmt.Errorf("load keyspace: %w", err)
	}
	return k, nil
}

func (k *Keyspace) load(d *Decoder, object func(Type, *Decoder) (Object, error)) error {
	counts := make([]uint64, Databases)
	switch version := d.Uint(); {
	case version == wideSnapshotVersion:
		counts = make([]uint64, MaxDatabases)
	case version != snapshotVersion && d.Err() == nil:
		return fmt.Errorf("format version is %d, and this build reads only up to %d", version, wideSnapshotVersion)
	}
	for db := range counts {
		counts[db] = d.Uint()
	}
	r := entryReader{d: d, object: object}
	for db, n := range counts {
		f := filler{db: k.DB(db)}
		for i := uint64(0); i < n && d.Err() == nil; i++ {
			if e := r.next(); d.Err() == nil {
				d.Fail(f.add(r.key, &e))
			}
			if d.Err() != nil {
				return fmt.Errorf("database %d, key %d of %d: %w", db, i+1, n, d.Err())
			}
		}
		f.finishTable()
	}
	return d.Err()
}

// entryReader reads saved keys into buffers that it reuses.
type entryReader struct {
	d          *Decoder
	object     func(Type, *Decoder) (Object, error)
	key, value []byte
}

// next reads an entry, and its key into r.key. Failures are left in the decoder.
func (r *entryReader) next() Entry {
	d := r.d
	flags := d.Uint()
	e := Entry{Type: Type(flags & savedTypeMask)}
	if flags&savedHighType != 0 {
		e.Type += savedTypeMask + 1
	}
	if flags >= savedLimit || int(e.Type) >= Types {
		d.Fail(fmt.Errorf("unknown type or flags %#x", flags))
	}
	r.key = d.appendBytes(r.key[:0])
	if flags&savedDeadline != 0 {
		e.Deadline = Deadline(d.Int())
	}
	if flags&savedFieldDeadline != 0 {
		e.FieldDeadline = Deadline(d.Int())
	}
	if flags&savedChannel != 0 {
		e.Channel = d.Bytes()
	}
	switch {
	case d.Err() != nil:
	case flags&savedObject == 0:
		r.value = d.appendBytes(r.value[:0])
		e.Packed = r.value
	default:
		if r.object != nil {
			var err error
			e.Object, err = r.object(e.Type, d)
			d.Fail(err)
		}
		if e.Object == nil {
			d.Fail(fmt.Errorf("no decoder for a large %s", e.Type))
		}
	}
	return e
}

// filler builds an empty database from keys in order, a whole segment at a time.
type filler struct {
	db       *DB
	table    *table
	builder  builder
	segments []*segment
	lastHash uint64
	lastKey  []byte
}

func (f *filler) add(key []byte, e *Entry) error {
	k := f.db.ks
	hash := k.hash(key)
	if f.table != nil && compare(f.lastHash, f.lastKey, hash, key) >= 0 {
		return errors.New("keys are out of order: the data is damaged or the hash seed is wrong")
	}
	f.lastHash, f.lastKey = hash, append(f.lastKey[:0], key...)

	// Segments are left between half full and nearly full, as growth leaves them. If all were
	// alike, they would all split at once.
	fill := 8 + len(f.segments)%8
	if partition := int(hash >> partitionShift); f.table == nil || partition != f.table.partition {
		f.finishTable()
		f.table = &table{ks: k, partition: partition}
		lo, _ := partitionRange(partition)
		f.builder.start(k, lo, nil)
	} else if s := f.builder.segment; s.keys >= maxKeys/16*fill || s.live >= maxLive/16*fill {
		f.segments = append(f.segments, f.builder.cut(hash, key))
	}
	f.builder.note(f.builder.segment.add(key, e, 0))
	f.table.credit(e.Size(key), e.Deadline)
	return nil
}

func (f *filler) finishTable() {
	if f.table == nil {
		return
	}
	_, hi := partitionRange(f.table.partition)
	f.table.splice(0, 0, append(f.segments, f.builder.finish(hi))...)
	f.db.ks.extendTo(f.db.number)
	f.db.tables[f.table.partition] = f.table
	f.segments = nil
}
