package tree

import "slices"

// maxItems, at 24 to 48 bytes an item, keeps a node within a few kilobytes and just under one of
// the allocator's size classes.
const maxItems = 63

// growth is how many items a node makes room for at a time. Doubling would waste half of each leaf.
const growth = 8

type child[V any] struct {
	node  *node[V]
	count int
}

// node is a leaf, or a branch with one item for each child. There, every item but the first is
// above all keys of the child before and not above any of its own child. No child is empty.
type node[V any] struct {
	owner    uint64
	items    []Item[V]
	children []child[V]
}

// probe is an item being looked for, with the range of orders of the node that it has reached.
type probe struct {
	order  uint64
	key    []byte
	hashed bool
	lo, hi uint64
}

func (n *node[V]) leaf() bool { return len(n.children) == 0 }
func (n *node[V]) full() bool { return len(n.items) >= maxItems }

// own returns n, or a copy of it, that the owner may change.
func (n *node[V]) own(owner uint64) *node[V] {
	if n.owner == owner {
		return n
	}
	return &node[V]{owner, slices.Clone(n.items), slices.Clone(n.children)}
}

func (n *node[V]) ownChild(i int) *node[V] {
	c := &n.children[i]
	if c.node.owner != n.owner {
		c.node = c.node.own(n.owner)
	}
	return c.node
}

// search returns the place of the first item that is not below the probe.
func (n *node[V]) search(p *probe) (i int, found bool) {
	items := n.items
	lo, hi := min(len(n.children), 1), len(items) // a branch's first item bounds nothing
	if p.hashed {
		lo, hi = n.guess(p, lo)
	}
	for lo < hi {
		mid := (lo + hi) / 2
		switch it := &items[mid]; {
		case it.Order == p.order && it.Key == string(p.key):
			return mid, true
		case it.Order < p.order || it.Order == p.order && it.Key < string(p.key):
			lo = mid + 1
		default:
			hi = mid
		}
	}
	return lo, false
}

// guess returns the places, from first on, of the items with the probe's order. Hashes are spread
// evenly, so it starts where the hash should be and touches a cache line or two.
func (n *node[V]) guess(p *probe, first int) (lo, hi int) {
	items := n.items
	lo = max(first, int(((p.order-p.lo)>>8)*uint64(len(items))/((p.hi-p.lo)>>8+1)))
	for lo > first && items[lo-1].Order >= p.order {
		lo--
	}
	for lo < len(items) && items[lo].Order < p.order {
		lo++
	}
	hi = lo
	for hi < len(items) && items[hi].Order == p.order {
		hi++
	}
	return lo, hi
}

// pick returns the child of a branch where the probe's key belongs.
func (n *node[V]) pick(p *probe) int {
	i, found := n.search(p)
	if found {
		return i
	}
	return i - 1
}

// narrow moves the probe's range to that of a child.
func (n *node[V]) narrow(p *probe, i int) {
	if i > 0 {
		p.lo = n.items[i].Order
	}
	if i+1 < len(n.items) {
		p.hi = n.items[i+1].Order
	}
}

func (n *node[V]) descend(p *probe) int {
	i := n.pick(p)
	n.narrow(p, i)
	return i
}

// put finds or adds the key below an owned node that is not full.
func (n *node[V]) put(p *probe) (it *Item[V], added bool) {
	if n.leaf() {
		i, found := n.search(p)
		if !found {
			if len(n.items) == cap(n.items) {
				n.items = append(slices.Grow([]Item[V](nil), min(len(n.items)+growth, maxItems)), n.items...)
			}
			n.items = slices.Insert(n.items, i, Item[V]{Order: p.order})
		}
		return &n.items[i], !found
	}
	i := n.pick(p)
	if n.children[i].node.full() {
		n.split(i)
		i = n.pick(p)
	}
	n.narrow(p, i)
	it, added = n.ownChild(i).put(p)
	if added {
		n.children[i].count++
	}
	return it, added
}

// split halves a child.
func (n *node[V]) split(i int) {
	old := n.children[i]
	half := len(old.node.items) / 2
	left, right := old.node.part(n.owner, 0, half), old.node.part(n.owner, half, len(old.node.items))
	bound := right.node.items[0]
	n.items = slices.Insert(n.items, i+1, Item[V]{Order: bound.Order, Key: bound.Key})
	n.children = slices.Replace(n.children, i, i+1, left, right)
}

// part copies some of a node's items into a new one.
func (n *node[V]) part(owner uint64, from, to int) child[V] {
	part := &node[V]{owner: owner, items: append(slices.Grow([]Item[V](nil), to-from+growth), n.items[from:to]...)}
	if n.leaf() {
		return child[V]{part, to - from}
	}
	part.children = slices.Clone(n.children[from:to])
	count := 0
	for _, c := range part.children {
		count += c.count
	}
	return child[V]{part, count}
}

// remove deletes the key below an owned node.
func (n *node[V]) remove(p *probe) (old V, found bool) {
	if n.leaf() {
		i, found := n.search(p)
		if found {
			old = n.items[i].Value
			n.items = slices.Delete(n.items, i, i+1)
		}
		return old, found
	}
	i := n.descend(p)
	old, found = n.ownChild(i).remove(p)
	if !found {
		return old, false
	}
	n.children[i].count--
	switch {
	case n.children[i].count == 0:
		n.drop(i)
	case n.sparse(i - 1):
		n.merge(i - 1)
	case n.sparse(i):
		n.merge(i)
	}
	return old, true
}

// sparse reports whether child i and the next would fit in one node, with room to spare.
func (n *node[V]) sparse(i int) bool {
	return i >= 0 && i+1 < len(n.children) &&
		len(n.children[i].node.items)+len(n.children[i+1].node.items) <= maxItems*3/4
}

// merge moves the content of child i+1 into child i.
func (n *node[V]) merge(i int) {
	left, right := n.ownChild(i), n.children[i+1]
	seam := len(left.items)
	left.items = slices.Concat(left.items, right.node.items)
	if !left.leaf() {
		left.items[seam] = n.items[i+1]
		left.children = append(left.children, right.node.children...)
	}
	n.children[i].count += right.count
	n.drop(i + 1)
}

func (n *node[V]) drop(i int) {
	n.items = slices.Delete(n.items, i, i+1)
	n.children = slices.Delete(n.children, i, i+1)
}

// walk yields the items of ranks from up to to, clipped to the node's count of them. It returns
// false if yield did.
func (n *node[V]) walk(from, to, count int, backward bool, yield func(*Item[V]) bool) bool {
	if n.leaf() {
		items := n.items[max(from, 0):min(to, count)]
		for i := range items {
			if backward {
				i = len(items) - 1 - i
			}
			if !yield(&items[i]) {
				return false
			}
		}
		return true
	}
	passed := 0
	for i := range n.children {
		c, start := n.children[i], passed
		if backward {
			c = n.children[len(n.children)-1-i]
			start = count - passed - c.count
		}
		passed += c.count
		if start < to && start+c.count > from && !c.node.walk(from-start, to-start, c.count, backward, yield) {
			return false
		}
	}
	return true
}
