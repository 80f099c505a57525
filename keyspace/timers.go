package keyspace

import "container/heap"

// The deadline index has two levels, both binary heaps: each segment orders its timed records, and
// each table orders its segments by their earliest. A key pays two bytes in the heap and two in its
// record, and the index splits, shrinks and is cloned along with the segments.

func (s *segment) dueAt(timer int) Deadline { return s.at(s.timers[timer]).due() }

func (s *segment) addTimer(r ref) {
	s.timers = append(s.timers, r)
	s.sift(len(s.timers)-1, r)
}

func (s *segment) removeTimer(i int) {
	last := len(s.timers) - 1
	r := s.timers[last]
	s.timers = s.timers[:last]
	if i != last {
		s.sift(i, r)
	}
}

// sift treats place i of the heap as vacant and moves the vacancy to where r belongs.
func (s *segment) sift(i int, r ref) {
	due, start := s.at(r).due(), i
	for i > 0 && s.dueAt((i-1)/2) > due {
		s.setTimer(i, s.timers[(i-1)/2])
		i = (i - 1) / 2
	}
	if i == start {
		s.siftDown(i, r, due)
	} else {
		s.setTimer(i, r)
	}
}

// siftDown is sift for a record that is due no earlier than the parent of place i.
func (s *segment) siftDown(i int, r ref, due Deadline) {
	for 2*i+1 < len(s.timers) {
		child := 2*i + 1
		childDue := s.dueAt(child)
		if child+1 < len(s.timers) {
			if right := s.dueAt(child + 1); right < childDue {
				child, childDue = child+1, right
			}
		}
		if childDue >= due {
			break
		}
		s.setTimer(i, s.timers[child])
		i = child
	}
	s.setTimer(i, r)
}

func (s *segment) setTimer(i int, r ref) {
	s.timers[i] = r
	s.at(r).setTimer(i)
	if i == 0 {
		s.due = s.at(r).due()
	}
}

// eachDue visits, in no order, the records at and under place i of the heap that are due at now.
func (s *segment) eachDue(i int, now Millis, fn func(record)) {
	for ; i < len(s.timers) && s.dueAt(i).Passed(now); i = 2*i + 2 {
		fn(s.at(s.timers[i]))
		s.eachDue(2*i+1, now, fn)
	}
}

// queue is a heap of the segments that have timers.
type queue []queued

type queued struct {
	due     Deadline
	segment *segment
}

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].due < q[j].due }

func (q queue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].segment.queued, q[j].segment.queued = i, j
}

func (q *queue) Push(x any) {
	s := x.(*segment)
	s.queued = len(*q)
	*q = append(*q, queued{s.due, s})
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	s := (*q)[last].segment
	(*q)[last] = queued{}
	*q = (*q)[:last]
	s.queued = -1
	return s
}

// update gives s its place after its timers have changed.
func (q *queue) update(s *segment) {
	switch {
	case len(s.timers) == 0:
		q.remove(s)
	case s.queued < 0:
		heap.Push(q, s)
	case (*q)[s.queued].due != s.due:
		(*q)[s.queued].due = s.due
		heap.Fix(q, s.queued)
	}
}

func (q *queue) remove(s *segment) {
	if s.queued >= 0 {
		heap.Remove(q, s.queued)
	}
}
