package zset

import (
	"slices"
	"sort"
)

const (
	maxWidth = 64
	minWidth = maxWidth / 4
)

type item struct {
	score  float64
	member string
}

func (a item) before(b item) bool {
	return a.score < b.score || a.score == b.score && a.member < b.member
}

// owner marks the nodes that one set may change in place. It has a size so that
// each has its own address.
type owner struct{ _ byte }

// node is part of a B+ tree in (score, member) order. A branch counts the items
// under each child, which gives ranks in logarithmic time. A writer copies every
// node on its path that it does not own.
type node struct {
	owner *owner
	// items are a leaf's own, or the last item under each child of a branch.
	items    []item
	children []child
}

type child struct {
	*node
	count int
}

func (n *node) leaf() bool { return n.children == nil }

func (n *node) own(o *owner) *node {
	if n.owner == o {
		return n
	}
	return &node{owner: o, items: slices.Clone(n.items), children: slices.Clone(n.children)}
}

func (n *node) last() item { return n.items[len(n.items)-1] }

// position returns the index of the first item that is not before it.
func (n *node) position(it item) int {
	lo, hi := 0, len(n.items)
	for lo < hi {
		if mid := (lo + hi) / 2; n.items[mid].before(it) {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

// search returns the rank of the first item for which reached is true. It must
// be true for all later ones too.
func (n *node) search(reached func(item) bool) (rank int) {
	for {
		i := sort.Search(len(n.items), func(i int) bool { return reached(n.items[i]) })
		if n.leaf() {
			return rank + i
		}
		for _, c := range n.children[:i] {
			rank += c.count
		}
		if i == len(n.children) {
			return rank
		}
		n = n.children[i].node
	}
}

// walk yields the items of ranks from up to to, clipped to the node, or the
// same ones last first. It returns false if yield did.
func (n *node) walk(from, to, count int, backward bool, yield func(item) bool) bool {
	if n.leaf() {
		items := n.items[max(from, 0):min(to, count)]
		for i := range items {
			if backward {
				i = len(items) - 1 - i
			}
			if !yield(items[i]) {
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
		if start < to && start+c.count > from && !c.walk(from-start, to-start, c.count, backward, yield) {
			return false
		}
	}
	return true
}

// descend returns the child in which the item belongs, made writable.
func (n *node) descend(it item) (int, *child) {
	i := min(n.position(it), len(n.children)-1)
	c := &n.children[i]
	c.node = c.own(n.owner)
	return i, c
}

// insert adds an item that is not there, to a node that is not full.
func (n *node) insert(it item) {
	if n.leaf() {
		n.items = slices.Insert(n.items, n.position(it), it)
		return
	}
	i, c := n.descend(it)
	if len(c.items) >= maxWidth {
		n.split(i)
		i, c = n.descend(it)
	}
	c.insert(it)
	c.count++
	n.items[i] = c.last()
}

// split halves a writable child.
func (n *node) split(i int) {
	left := &n.children[i]
	half := len(left.items) / 2
	right := child{&node{owner: n.owner, items: slices.Clone(left.items[half:])}, len(left.items) - half}
	left.items = slices.Clone(left.items[:half])
	if !left.leaf() {
		right.children, right.count = slices.Clone(left.children[half:]), 0
		left.children = slices.Clone(left.children[:half])
		for _, c := range right.children {
			right.count += c.count
		}
	}
	left.count -= right.count
	n.items = slices.Insert(n.items, i, left.last())
	n.children = slices.Insert(n.children, i+1, right)
}

// remove drops an item that is there.
func (n *node) remove(it item) {
	if n.leaf() {
		i := n.position(it)
		n.items = slices.Delete(n.items, i, i+1)
		return
	}
	i, c := n.descend(it)
	c.remove(it)
	c.count--
	n.items[i] = c.last()
	if len(c.items) < minWidth {
		n.join(max(i-1, 0))
	}
}

// join merges a child with the next, and halves the result if it is too wide.
func (n *node) join(i int) {
	left, right := &n.children[i], n.children[i+1]
	left.node = left.own(n.owner)
	left.items, left.children = append(left.items, right.items...), append(left.children, right.children...)
	left.count += right.count
	n.items, n.children = slices.Delete(n.items, i, i+1), slices.Delete(n.children, i+1, i+2)
	if len(left.items) > maxWidth {
		n.split(i)
	}
}
