package dict

import "slices"

// maxItems, at 24 to 48 bytes an item, keeps a node within a few kilobytes and just under one of
// the allocator's size classes.
const maxItems = 63

// growth is how many items a node makes room for at a time. Doubling would waste half of each leaf.
const growth = 8

type item[V any] struct {
	value V // first, where an empty struct takes no padding
	hash  uint64
	key   string
}

type child[V any] struct {
	node  *node[V]
	count int
}

// node is a leaf, or a branch with one item for each child. There, every item but the first is
// above all keys of the child before and not above any of its own child. No child is empty.
type node[V any] struct {
	owner    uint64
	items    []item[V]
	children []child[V]
}

// probe is a key being looked for, with the range of hashes of the node that it has reached.
type probe struct {
	hash   uint64
	key    []byte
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

// search returns the place of the first item that is not below the probe. Hashes are spread
// evenly, so it starts where the hash should be and touches a cache line or two.
func (n *node[V]) search(p *probe) (i int, found bool) {
	items := n.items
	i = int(((p.hash - p.lo) >> 8) * uint64(len(items)) / ((p.hi-p.lo)>>8 + 1))
	first := min(len(n.children), 1)
	i = max(i, first)
	for i > first && items[i-1].hash >= p.hash {
		i--
	}
	for i < len(items) && items[i].hash < p.hash {
		i++
	}
	for ; i < len(items) && items[i].hash == p.hash; i++ {
		if items[i].key == string(p.key) {
			return i, true
		}
		if items[i].key > string(p.key) {
			break
		}
	}
	return i, false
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
		p.lo = n.items[i].hash
	}
	if i+1 < len(n.items) {
		p.hi = n.items[i+1].hash
	}
}

func (n *node[V]) descend(p *probe) int {
	i := n.pick(p)
	n.narrow(p, i)
	return i
}

// put finds or adds the key below an owned node that is not full.
func (n *node[V]) put(p *probe) (it *item[V], added bool) {
	if n.leaf() {
		i, found := n.search(p)
		if !found {
			if len(n.items) == cap(n.items) {
				n.items = append(slices.Grow([]item[V](nil), min(len(n.items)+growth, maxItems)), n.items...)
			}
			n.items = slices.Insert(n.items, i, item[V]{hash: p.hash, key: string(p.key)})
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
	n.items = slices.Insert(n.items, i+1, item[V]{hash: bound.hash, key: bound.key})
	n.children = slices.Replace(n.children, i, i+1, left, right)
}

// part copies some of a node's items into a new one.
func (n *node[V]) part(owner uint64, from, to int) child[V] {
	part := &node[V]{owner: owner, items: append(slices.Grow([]item[V](nil), to-from+growth), n.items[from:to]...)}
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
			old = n.items[i].value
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

// walk visits in order the items whose hash is at least from, until fn returns false.
func (n *node[V]) walk(from uint64, fn func(*item[V]) bool) bool {
	if n.leaf() {
		for i := range n.items {
			if n.items[i].hash >= from && !fn(&n.items[i]) {
				return false
			}
		}
		return true
	}
	for i, c := range n.children {
		if i+1 < len(n.items) && n.items[i+1].hash < from {
			continue
		}
		if !c.node.walk(from, fn) {
			return false
		}
	}
	return true
}
