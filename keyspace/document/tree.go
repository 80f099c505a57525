package document

import "slices"

// A node is cut up when it passes these, and joined with its neighbour when both would fit in one.
const (
	leafMembers = 96
	leafBytes   = 1024
	maxChildren = 32
)

// node is a leaf, or a branch of a B+ tree that counts its members. It bears the number of the one
// document that may change it in place, or zero if none may.
type node struct {
	owner uint64
	leaf
	children []subtree
}

type subtree struct {
	node  *node
	count int32
	// firstID is above the IDs in earlier subtrees, and not above any in this one.
	firstID uint32
}

func (t subtree) at(rank int) member {
	n := t.node
	for len(n.children) > 0 {
		i := 0
		for ; rank >= int(n.children[i].count); i++ {
			rank -= int(n.children[i].count)
		}
		n = n.children[i].node
	}
	x, _ := n.read(n.skip(place{}, rank))
	return x
}

// withID returns the member that has the ID, and its rank.
func (t subtree) withID(id uint32) (x member, rank int) {
	n := t.node
	for len(n.children) > 0 {
		i := 0
		for ; i+1 < len(n.children) && n.children[i+1].firstID <= id; i++ {
			rank += int(n.children[i].count)
		}
		n = n.children[i].node
	}
	p, inLeaf := n.seek(id)
	x, _ = n.read(p)
	return x, rank + inLeaf
}

// each passes fn the members from a rank on, until it returns false, and reports whether it never did.
func (t subtree) each(from int, fn func(member) bool) bool {
	if from >= int(t.count) {
		return true
	}
	n := t.node
	for _, child := range n.children {
		if !child.each(from, fn) {
			return false
		}
		from = max(from-int(child.count), 0)
	}
	for p := n.skip(place{}, from); p.offset < len(n.records); {
		var x member
		x, p = n.read(p)
		if !fn(x) {
			return false
		}
	}
	return true
}

// run is members on their way into a tree.
type run struct {
	leaf
	count int
}

func (r *run) add(x member) {
	r.leaf.add(x)
	r.count++
}

// splice replaces the members of ranks from up to to. It may leave the top node too full, for settle.
func (t *subtree) splice(owner uint64, from, to int, with *run) {
	if t.node.owner != owner {
		old := t.node
		t.node = &node{owner, leaf{slices.Clone(old.records), slices.Clone(old.apart)}, slices.Clone(old.children)}
	}
	n := t.node
	t.count += int32(with.count - (to - from))
	if len(n.children) == 0 {
		start := n.skip(place{}, from)
		end := n.skip(start, to-from)
		n.records = replace(n.records, start.offset, end.offset, with.records)
		n.apart = replace(n.apart, start.apart, end.apart, with.apart)
		return
	}
	first := 0
	for ; first+1 < len(n.children) && from >= int(n.children[first].count); first++ {
		from -= int(n.children[first].count)
		to -= int(n.children[first].count)
	}
	end := first
	for end == first || to > 0 {
		child := &n.children[end]
		count := int(child.count)
		if from == 0 && to >= count && with.count == 0 {
			child.count = 0
		} else {
			child.splice(owner, from, min(to, count), with)
		}
		from, to, with = 0, to-count, &nothing
		end++
	}
	n.tidy(first, end)
}

var nothing run

// tidy follows a change to the children from first up to end, of which only the first can have grown.
func (n *node) tidy(first, end int) {
	if n.children[first].overfull() {
		parts := n.children[first].cut(n.owner)
		n.children = replace(n.children, first, first+1, parts)
		end += len(parts) - 1
	}
	kept := slices.DeleteFunc(n.children[first:end], func(t subtree) bool { return t.count == 0 })
	if first+len(kept) < end {
		n.children = replace(n.children, first+len(kept), end, nil)
	}
	for i := min(first+len(kept), len(n.children)-1); i >= max(first, 1); i-- {
		if left, right := n.children[i-1], n.children[i]; fitTogether(left, right) {
			a, b := left.node, right.node
			left.count += right.count
			left.node = &node{n.owner, leaf{slices.Concat(a.records, b.records), slices.Concat(a.apart, b.apart)},
				slices.Concat(a.children, b.children)}
			n.children = replace(n.children, i-1, i+1, []subtree{left})
		}
	}
}

func fitTogether(a, b subtree) bool {
	if len(a.node.children) > 0 {
		return len(a.node.children)+len(b.node.children) <= maxChildren
	}
	return a.count+b.count <= leafMembers && len(a.node.records)+len(b.node.records) <= leafBytes
}

func (t subtree) overfull() bool {
	if len(t.node.children) > 0 {
		return len(t.node.children) > maxChildren
	}
	return t.count > leafMembers || (t.count > 1 && len(t.node.records) > leafBytes)
}

// cut returns the content of the top node in nodes that are as full as they may be.
func (t subtree) cut(owner uint64) (parts []subtree) {
	n := t.node
	for children := range slices.Chunk(n.children, maxChildren) {
		part := subtree{node: &node{owner: owner, children: slices.Clone(children)}, firstID: children[0].firstID}
		for _, child := range children {
			part.count += child.count
		}
		parts = append(parts, part)
	}
	for start := (place{}); start.offset < len(n.records); {
		first, end := n.read(start)
		count := int32(1)
		for ; count < leafMembers && end.offset < len(n.records); count++ {
			next := n.skip(end, 1)
			if next.offset-start.offset > leafBytes {
				break
			}
			end = next
		}
		parts = append(parts, subtree{&node{owner: owner, leaf: n.part(start, end)}, count, first.id})
		start = end
	}
	return parts
}

// settle gives a whole tree the height that it needs.
func (t *subtree) settle(owner uint64) {
	for t.overfull() {
		t.node = &node{owner: owner, children: t.cut(owner)}
	}
	for len(t.node.children) == 1 {
		t.node = t.node.children[0].node
	}
}
