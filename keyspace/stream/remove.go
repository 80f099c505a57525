package stream

import "github.com/mayfly/mayfly/keyspace/meter"

// RemovePrice is the price of Remove, which copies each block that it takes entries from.
func (s *Stream) RemovePrice(ids []ID) (price meter.Work) {
	for len(ids) > 0 {
		price += s.DeletePrice(ids[0])
		b := s.blockFor(ids[0])
		ids = ids[1:]
		b.ascend(ID{}, MaxID, func(e Entry) bool {
			if len(ids) > 0 && ids[0] == e.ID {
				ids = ids[1:]
			}
			return true
		})
	}
	return price
}

// Remove is a trim that leaves some entries among those that go. The IDs are those of entries, in order.
func (s *Stream) Remove(ids []ID) {
	for len(ids) > 0 {
		old := s.blockFor(ids[0])
		b := old
		b.data = nil
		for offset := 0; offset < len(old.data); {
			e, next := old.at(offset)
			if len(ids) > 0 && ids[0] == e.ID {
				ids, b.count = ids[1:], b.count-1
			} else {
				b.data = append(b.data, old.data[offset:next]...)
			}
			offset = next
		}
		switch b.count {
		case old.count:
			ids = ids[1:] // it names no entry
		case 0:
			s.remove(old)
		default:
			s.replace(old, b)
		}
	}
}
