package keyspace

import "container/heap"

// NextDue returns the earliest Due of any key, or zero if no key has one.
func (k *Keyspace) NextDue() Deadline {
	var next Deadline
	for i := range k.Extent() {
		for partition := range Shards {
			next = earlier(next, k.dbs[i].NextDue(partition))
		}
	}
	return next
}

// NextDue returns the earliest Due in a partition, or zero if no key there has one.
func (d *DB) NextDue(partition int) Deadline {
	if t := d.tables[partition]; t != nil && len(t.queue) > 0 {
		return t.queue[0].due
	}
	return 0
}

// CountDue returns the number of keys whose Due has passed at now, in time proportional to it.
func (d *DB) CountDue(now Millis) int {
	n := 0
	for t := range d.eachTable {
		n += t.queue.countDue(0, now)
	}
	return n
}

func (q queue) countDue(i int, now Millis) int {
	if i >= len(q) || !q[i].due.Passed(now) {
		return 0
	}
	n := q.countDue(2*i+1, now) + q.countDue(2*i+2, now)
	q[i].segment.eachDue(0, now, func(record) { n++ })
	return n
}

// Due visits the keys of a partition whose Due has passed at now, earliest first, until fn returns
// false. The order among equal deadlines differs from node to node. fn must not write.
func (d *DB) Due(partition int, now Millis, fn func(key []byte, e Entry) bool) {
	first := d.NextDue(partition)
	if !first.Passed(now) {
		return
	}
	w := dueWalk{queue: d.tables[partition].queue, now: now}
	for more := w.visit(timer{due: first}, fn); more && len(w.frontier) > 0; {
		more = w.visit(w.frontier.pop(), fn)
	}
}

// dueWalk reads the two levels of heaps in order without changing them. It treats them as one tree,
// in which the root of a segment's heap is also the parent of the roots below it in the queue.
type dueWalk struct {
	queue queue
	now   Millis
	// frontier holds the due timers whose parents have been visited.
	frontier frontier
}

// timer is a node of that tree: a place in the queue, and a place in that segment's heap.
type timer struct {
	due            Deadline
	segment, place int
}

func (w *dueWalk) visit(t timer, fn func([]byte, Entry) bool) bool {
	s := w.queue[t.segment].segment
	var e Entry
	if key := s.read(s.at(s.timers[t.place]), &e); !fn(key, e) {
		return false
	}
	for i := 2*t.place + 1; i <= 2*t.place+2 && i < len(s.timers); i++ {
		if !w.reach(timer{s.dueAt(i), t.segment, i}, t.due, fn) {
			return false
		}
	}
	for i := 2*t.segment + 1; t.place == 0 && i <= 2*t.segment+2 && i < len(w.queue); i++ {
		if !w.reach(timer{w.queue[i].due, i, 0}, t.due, fn) {
			return false
		}
	}
	return true
}

// reach handles a child of the timer just visited. A tie is visited at once, so keys with one
// deadline come out a segment at a time, which is also the fastest order in which to delete them.
func (w *dueWalk) reach(t timer, parent Deadline, fn func([]byte, Entry) bool) bool {
	if t.due == parent {
		return w.visit(t, fn)
	}
	if t.due.Passed(w.now) {
		w.frontier.push(t)
	}
	return true
}

// frontier is a heap. Its push and pop avoid those of container/heap, which would box each timer.
type frontier []timer

func (f frontier) Len() int           { return len(f) }
func (f frontier) Less(i, j int) bool { return f[i].due < f[j].due }
func (f frontier) Swap(i, j int)      { f[i], f[j] = f[j], f[i] }
func (f *frontier) Push(x any)        { *f = append(*f, x.(timer)) }

func (f *frontier) Pop() any {
	*f = (*f)[:len(*f)-1]
	return nil
}

func (f *frontier) push(t timer) {
	*f = append(*f, t)
	heap.Fix(f, len(*f)-1)
}

func (f *frontier) pop() timer {
	t := (*f)[0]
	heap.Pop(f)
	return t
}
