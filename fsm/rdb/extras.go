package rdb

import "bytes"

// A stream can have more than RDB version 12 has a place for: released entries, and the receipts of
// idempotent appends. In a file these extras are an auxExtras field ahead of the key. In a payload they
// follow the value, after the same name, where Redis does not look. Each list comes after its length:
//
//	seconds of retention, count, receipts added, repeats
//	receipts: producer, message, ID
//	releases: group, IDs
//
// Redis needs an owner for each pending entry. So a released one is also written as held, by a consumer
// that stands in for nobody.

// Extras is what only Mayfly reads of a stream. The lists of later pieces add to those of earlier ones.
type Extras struct {
	// RetentionSeconds is zero if the stream has never used idempotence.
	RetentionSeconds, RetentionCount uint64
	ReceiptsAdded, Repeats           uint64
	Receipts                         []Receipt
	Releases                         []Release
}

// Receipt records which entry a producer's message became.
type Receipt struct {
	Producer, Message []byte
	ID                ID
}

// Release lists pending entries of a group that have been released, in the order of their release.
type Release struct {
	Group []byte
	IDs   []ID
}

func (x *Extras) empty() bool { return x.RetentionSeconds == 0 && len(x.Releases) == 0 }

func (x *Extras) encode() []byte {
	var o output
	for _, n := range []uint64{x.RetentionSeconds, x.RetentionCount, x.ReceiptsAdded, x.Repeats} {
		o.length(n)
	}
	o.count(len(x.Receipts))
	for _, r := range x.Receipts {
		o.text(r.Producer)
		o.text(r.Message)
		o.id(r.ID)
	}
	o.count(len(x.Releases))
	for _, r := range x.Releases {
		o.text(r.Group)
		o.count(len(r.IDs))
		for _, id := range r.IDs {
			o.id(id)
		}
	}
	return o.buf
}

// payloadExtras returns the extras that follow the value which has just been read, or nil.
func (d *decoder) payloadExtras() []byte {
	if content, found := bytes.CutPrefix(d.window[d.used:], []byte(auxExtras)); found {
		return content
	}
	return nil
}

// emitExtras ends a stream with as many more pieces as its extras need.
func (d *decoder) emitExtras(content []byte) {
	in, x := input{window: content}, &d.piece.Stream.Extras
	d.piece.Stream.Groups = nil
	*x = Extras{RetentionSeconds: in.length(), RetentionCount: in.length(), ReceiptsAdded: in.length(),
		Repeats: in.length()}
	more := func(n uint64) bool { return n > 0 && in.ok() && d.ok() }
	grow := func(bytes int) {
		if d.size >= pieceBytes {
			d.emit()
			x.Receipts, x.Releases = nil, nil
		}
		d.spend(bytes + elementBytes)
		d.size += bytes + elementBytes
	}
	for n := in.length(); more(n); n-- {
		r := Receipt{in.appendString(nil), in.appendString(nil), ID{in.length(), in.length()}}
		grow(len(r.Producer) + len(r.Message))
		x.Receipts = append(x.Receipts, r)
	}
	for n := in.length(); more(n); n-- {
		group := in.appendString(nil)
		grow(len(group))
		x.Releases = append(x.Releases, Release{Group: group})
		for ids := in.length(); more(ids); ids-- {
			grow(0)
			if x.Releases == nil {
				d.spend(len(group))
				x.Releases = []Release{{Group: group}}
			}
			last := &x.Releases[len(x.Releases)-1]
			last.IDs = append(last.IDs, ID{in.length(), in.length()})
		}
	}
	if !in.ok() || in.used != len(in.window) {
		d.fail("the field %s is damaged", auxExtras)
	}
	d.emit()
}
