package tree

// loadedItems is how full Load makes a node. It leaves room, so that the next Puts split few.
const loadedItems = maxItems - growth + 1

// Load fills an empty tree with n items, which item returns in order. It takes linear time.
func (t *Tree[V]) Load(n int, item func(rank int) Item[V]) {
	if n == 0 {
		return
	}
	owner := t.owner.Load()
	level := make([]child[V], 0, n/loadedItems+1)
	for from := 0; from < n; from += loadedItems {
		leaf := &node[V]{owner: owner, items: make([]Item[V], min(loadedItems, n-from))}
		for i := range leaf.items {
			leaf.items[i] = item(from + i)
		}
		level = append(level, child[V]{leaf, len(leaf.items)})
	}
	for len(level) > 1 {
		var above []child[V]
		for from := 0; from < len(level); from += loadedItems {
			above = append(above, branchOver(owner, level[from:min(from+loadedItems, len(level))]))
		}
		level = above
	}
	t.root, t.len = level[0].node, n
}

func branchOver[V any](owner uint64, children []child[V]) child[V] {
	branch := child[V]{node: &node[V]{owner: owner}}
	for _, c := range children {
		first := &c.node.items[0]
		branch.node.items = append(branch.node.items, Item[V]{Order: first.Order, Key: first.Key})
		branch.node.children = append(branch.node.children, c)
		branch.count += c.count
	}
	return branch
}
