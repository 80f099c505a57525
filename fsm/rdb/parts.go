package rdb

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/mayfly/mayfly/fsm/shard"
)

// auxPart is the first record of a file that has only one shard's keys. It is a listpack of the fields of a Part.
const auxPart = auxPrefix + "part-1"

// Part labels one shard's part of a backup. Only that of main has functions, users and settings. A feed is in the
// part that has its stream.
type Part struct {
	// Family names the whole cluster, as in a shard.Map.
	Family, Shard string
	// Slots are those of which the shard had the only whole copy.
	Slots shard.Set
}

// Part writes the label, which comes before all else.
func (w *Writer) Part(p *Part) error {
	return w.words(auxPart, []string{p.Family, p.Shard, p.Slots.String()})
}

func (f *fileReader) part(content []byte) {
	if words := f.words(content); len(words) == 3 {
		if slots, err := shard.ParseSet(string(words[2]), shard.Slots); err == nil {
			f.Part = &Part{Family: string(words[0]), Shard: string(words[1]), Slots: slots}
			return
		}
	}
	f.fail("the field %s is damaged", auxPart)
}

// ErrMismatch is the cause when sound files do not add up to one cluster's data.
var ErrMismatch = errors.New("the parts do not make a whole backup")

// turnBytes is how much of one part is copied before the next has its turn. No sender is then kept waiting for long.
const turnBytes = 256 << 10

// Merger makes one file of the parts of a backup. It holds no more of each in memory than ReadFile does.
type Merger struct{ parts []*partReader }

// partReader stops ahead of each key's value.
type partReader struct {
	passerBy
	file *fileReader
	// next is the type of that value, or opEnd. held has the records that lead up to it, and that byte.
	next byte
	held []byte
	// feeds are those that have been read and not written.
	feeds []feedRecord
}

type feedRecord struct {
	db   int
	args [][]byte
}

// NewMerger reads the start of each file, and checks that they have main's part, and each slot once.
func NewMerger(files []*bufio.Reader) (*Merger, error) {
	m := new(Merger)
	for _, r := range files {
		p := new(partReader)
		p.file = &fileReader{visitor: p}
		p.file.decoder = newDecoder(input{source: r}, math.MaxInt64, func(*Value, bool) error { return nil })
		p.file.magic()
		p.file.settle()
		p.advance()
		if !p.file.ok() {
			return nil, p.file.err
		}
		m.parts = append(m.parts, p)
	}
	if err := m.check(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMismatch, err)
	}
	return m, nil
}

func (m *Merger) check() error {
	var covered shard.Set
	seen := map[string]bool{}
	for _, p := range m.parts {
		switch part := p.file.Part; {
		case part == nil:
			return errors.New("one is not a shard's part")
		case part.Family != m.parts[0].file.Part.Family:
			return errors.New("they are of different clusters")
		case seen[part.Shard]:
			return fmt.Errorf("two are of the shard %.40q", part.Shard)
		case covered.Overlaps(part.Slots):
			return fmt.Errorf("two have the slots %.80s, which moved between them",
				part.Slots.Without(part.Slots.Without(covered)))
		default:
			covered, seen[part.Shard] = covered.With(part.Slots), true
		}
	}
	if missing := shard.AllSlots().Without(covered); !missing.Empty() {
		return fmt.Errorf("none has the slots %.80s: a shard's part is missing, or they moved between two", missing)
	}
	if !seen[shard.Main] {
		return errors.New("that of the shard main is missing")
	}
	return nil
}

// Feed keeps the record, whose place is not where it was read.
func (p *partReader) Feed(db int, args [][]byte) error {
	p.feeds = append(p.feeds, feedRecord{db, args})
	return nil
}

func (p *partReader) advance() {
	f := p.file
	f.taken = func(taken []byte) { p.held = append(p.held, taken...) }
	for f.ok() {
		start, feeds, label := len(p.held), len(p.feeds), f.Part
		p.next = f.byte()
		f.settle()
		switch p.next {
		case opEnd:
			p.held, f.taken = p.held[:start], nil
			f.verify()
			return
		case opSelect, opAux, opDeadlineMs, opFunction:
			f.record(p.next)
			f.settle()
		default:
			return
		}
		if p.next == opSelect || len(p.feeds) > feeds || f.Part != label {
			p.held = p.held[:start]
		}
	}
}

// copyKeys takes one turn.
func (p *partReader) copyKeys(out *Writer) error {
	f := p.file
	for limit := f.offset + turnBytes; f.ok() && p.next != opEnd && f.offset < limit; p.advance() {
		out.use(f.key.DB)
		out.out.raw(p.held)
		p.held, f.taken = p.held[:0], out.out.raw
		f.record(p.next)
		f.settle()
	}
	return errors.Join(f.err, out.out.err)
}

func (p *partReader) writeFeeds(out *Writer) {
	for _, feed := range p.feeds {
		_ = out.Feed(feed.db, feed.args) // the writer keeps its first error
	}
	p.feeds = nil
}

// Merge writes the file, in the highest of the parts' versions. A feed that came ahead of its part's keys comes ahead
// of all keys, and the other feeds after them.
func (m *Merger) Merge(w io.Writer) error {
	version := OldestVersion
	for _, p := range m.parts {
		version = max(version, p.file.Version)
	}
	out := NewWriter(w, version)
	for _, p := range m.parts {
		if p.next != opEnd {
			p.writeFeeds(out)
		}
	}
	for more := true; more; {
		more = false
		for _, p := range m.parts {
			if err := p.copyKeys(out); err != nil {
				return fmt.Errorf("the part of the shard %.40q: %w", p.file.Part.Shard, err)
			}
			more = more || p.next != opEnd
		}
	}
	for _, p := range m.parts {
		out.out.raw(p.held) // the functions, users and settings of a part with no keys
		p.writeFeeds(out)
	}
	return out.Close()
}
