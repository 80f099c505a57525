package list

import (
	"errors"
	"slices"

	"github.com/mayfly/mayfly/keyspace"
)

const (
	// A chunk with more than one element stays within both of these.
	chunkBytes    = 4096
	chunkElements = 256
	pageChunks    = 128
)

// owner marks the pages and chunks that one chain may change in place. It has a
// size so that each has its own address.
type owner struct{ _ byte }

// chain is the scalable form: pages of chunks of elements, none of them empty.
//
// The ends are found at once, and any other index by counting whole pages, then
// whole chunks. A clone shares every page, and whichever side writes first
// copies the one page and the one chunk that it touches. Where chunks end
// depends on history, so nothing that a caller sees may depend on it.
type chain struct {
	owner *owner
	pages []*page
	// n and bytes count the elements and their stored size.
	n, bytes int
}

type page struct {
	owner    *owner
	chunks   []*chunk
	n, bytes int
}

func newChain() *chain { return &chain{owner: new(owner)} }

// Size charges a byte for each element, and a sixteenth, towards the chunks' headers and slack.
func (c *chain) Size() int64 { return int64(c.bytes + c.bytes/16 + c.n) }

func (c *chain) Clone() keyspace.Object {
	c.owner = new(owner) // readers never look at it
	return &chain{owner: new(owner), pages: slices.Clone(c.pages), n: c.n, bytes: c.bytes}
}

func (c *chain) Encode(e *keyspace.Encoder) {
	e.Uint(uint64(c.n))
	c.walk(0, c.n, false, func(element []byte) bool {
		e.Bytes(element)
		return e.Err() == nil
	})
}

// Decode reads the scalable form from a snapshot: a count, then each element.
func Decode(d *keyspace.Decoder) (keyspace.Object, error) {
	c := newChain()
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		c.insert(c.n, d.Bytes())
	}
	if c.n == 0 {
		d.Fail(errors.New("list has no elements"))
	}
	return c, d.Err()
}

// locate returns the page and the chunk that hold element i, and its index
// there. For i == n that is the end of the last chunk.
func (c *chain) locate(i int) (p, k, at int) {
	p, i = seek(c.pages, c.n, i, func(p *page) int { return p.n })
	k, at = seek(c.pages[p].chunks, c.pages[p].n, i, func(c *chunk) int { return c.n })
	return p, k, at
}

func seek[T any](parts []T, total, i int, count func(T) int) (part, at int) {
	if i < total/2 {
		for ; i >= count(parts[part]); part++ {
			i -= count(parts[part])
		}
		return part, i
	}
	for part = len(parts) - 1; ; part-- {
		total -= count(parts[part])
		if total <= i {
			return part, i - total
		}
	}
}

func (c *chain) walk(from, to int, backward bool, yield func([]byte) bool) {
	left, first := to-from, from
	if left <= 0 {
		return
	}
	if backward {
		first = to - 1
	}
	for p, k, at := c.locate(first); ; {
		ch := c.pages[p].chunks[k]
		lo, hi := at, min(ch.n, at+left)
		if backward {
			lo, hi = max(0, at+1-left), at+1
		}
		left -= hi - lo
		if !ch.walk(lo, hi, backward, yield) || left == 0 {
			return
		}
		if backward {
			k--
			if k < 0 {
				p--
				k = len(c.pages[p].chunks) - 1
			}
			at = c.pages[p].chunks[k].n - 1
		} else {
			k, at = k+1, 0
			if k == len(c.pages[p].chunks) {
				p, k = p+1, 0
			}
		}
	}
}

func (c *chain) ownPage(p int) *page {
	if old := c.pages[p]; old.owner != c.owner {
		c.pages[p] = &page{owner: c.owner, chunks: slices.Clone(old.chunks), n: old.n, bytes: old.bytes}
	}
	return c.pages[p]
}

func (c *chain) ownChunk(pg *page, k int) *chunk {
	if old := pg.chunks[k]; old.owner != c.owner {
		pg.chunks[k] = c.newChunk(old.data(), old.n)
	}
	return pg.chunks[k]
}

func (c *chain) newChunk(data []byte, n int) *chunk {
	return &chunk{owner: c.owner, buf: slices.Clone(data), n: n}
}

func (c *chain) count(pg *page, n, bytes int) {
	pg.n, pg.bytes, c.n, c.bytes = pg.n+n, pg.bytes+bytes, c.n+n, c.bytes+bytes
}

func (c *chain) insert(i int, element []byte) {
	if c.n == 0 {
		c.pages = []*page{{owner: c.owner, chunks: []*chunk{{owner: c.owner}}}}
	}
	p, k, at := c.locate(i)
	pg, size := c.ownPage(p), storedSize(len(element))
	interior := i > 0 && i < c.n
	c.count(pg, 1, size)
	ch := pg.chunks[k]
	if ch.n == 0 || ch.n < chunkElements && ch.size()+size <= chunkBytes {
		c.ownChunk(pg, k).insert(at, element)
		return
	}
	fresh := &chunk{owner: c.owner}
	if !interior && size < chunkBytes {
		// A push has filled one chunk, so the next is likely to fill as well.
		fresh.buf = make([]byte, 0, min(chunkBytes, chunkElements*size))
		if i == 0 {
			fresh.start = cap(fresh.buf) - size
			fresh.buf = fresh.buf[:fresh.start]
		}
	}
	fresh.insert(0, element)
	switch at {
	case 0:
		pg.chunks = slices.Insert(pg.chunks, k, fresh)
	case ch.n:
		pg.chunks = slices.Insert(pg.chunks, k+1, fresh)
	default:
		data, split := ch.data(), ch.offset(at)
		pg.chunks = slices.Replace(pg.chunks, k, k+1,
			c.newChunk(data[:split], at), fresh, c.newChunk(data[split:], ch.n-at))
	}
	if interior {
		c.mergeChunks(pg)
	}
	if len(pg.chunks) > pageChunks {
		c.splitPage(p)
	}
}

func (c *chain) splitPage(p int) {
	pg := c.pages[p]
	half := len(pg.chunks) / 2
	next := &page{owner: c.owner, chunks: slices.Clone(pg.chunks[half:])}
	for _, ch := range next.chunks {
		next.n, next.bytes = next.n+ch.n, next.bytes+ch.size()
	}
	pg.chunks, pg.n, pg.bytes = slices.Clone(pg.chunks[:half]), pg.n-next.n, pg.bytes-next.bytes
	c.pages = slices.Insert(c.pages, p+1, next)
}

// cut removes elements from up to to. It visits only the chunks at the two edges.
func (c *chain) cut(from, to int) {
	interior := from > 0 && to < c.n
	for left := to - from; left > 0; {
		p, k, at := c.locate(from)
		if pg := c.pages[p]; k == 0 && at == 0 && pg.n <= left {
			left, c.n, c.bytes = left-pg.n, c.n-pg.n, c.bytes-pg.bytes
			c.pages = slices.Delete(c.pages, p, p+1)
			continue
		}
		pg := c.ownPage(p)
		n, size := min(left, pg.chunks[k].n-at), pg.chunks[k].size()
		left -= n
		if n == pg.chunks[k].n {
			pg.chunks = slices.Delete(pg.chunks, k, k+1)
		} else {
			ch := c.ownChunk(pg, k)
			ch.cut(at, at+n)
			if interior && ch.size() < cap(ch.buf)/4 {
				ch.buf, ch.start = slices.Clone(ch.data()), 0
			}
			size -= ch.size()
		}
		c.count(pg, -n, -size)
	}
}

// remove drops those of elements from up to to that equal the given one.
func (c *chain) remove(from, to int, element []byte) {
	p, k, at := c.locate(from)
	for left := to - from; left > 0; k = 0 {
		changed := false
		for ; left > 0 && k < len(c.pages[p].chunks); k, at = k+1, 0 {
			old := c.pages[p].chunks[k]
			end := min(old.n, at+left)
			left -= end - at
			if ch := old.without(at, end, element); ch != old {
				pg := c.ownPage(p)
				pg.chunks[k], ch.owner, changed = ch, c.owner, true
				c.count(pg, ch.n-old.n, ch.size()-old.size())
			}
		}
		if changed {
			c.mergeChunks(c.pages[p])
		}
		if c.pages[p].n == 0 {
			c.pages = slices.Delete(c.pages, p, p+1)
		} else {
			p++
		}
	}
}

// mergeChunks drops a page's empty chunks and joins neighbours that together
// fill at most three quarters of one, so that full chunks are left alone.
func (c *chain) mergeChunks(pg *page) {
	kept := 0
	for _, ch := range pg.chunks {
		if ch.n == 0 {
			continue
		}
		if kept > 0 {
			if last := pg.chunks[kept-1]; last.n+ch.n <= chunkElements*3/4 && last.size()+ch.size() <= chunkBytes*3/4 {
				last = c.ownChunk(pg, kept-1)
				last.buf, last.start, last.n = append(last.data(), ch.data()...), 0, last.n+ch.n
				continue
			}
		}
		pg.chunks[kept] = ch
		kept++
	}
	pg.chunks = slices.Delete(pg.chunks, kept, len(pg.chunks))
}
