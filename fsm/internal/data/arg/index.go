package arg

import "github.com/mayfly/mayfly/fsm/resp"

// Range is a pair of inclusive indexes. A negative one counts from the end.
type Range struct{ Start, Stop int64 }

// ParseRange reads the two indexes.
func ParseRange(start, stop []byte) (r Range, err error) {
	r.Start, err = resp.Int(start)
	if err == nil {
		r.Stop, err = resp.Int(stop)
	}
	return r, err
}

// Elements resolves the range over n elements as LRANGE and ZRANGE do, to a
// half-open interval within 0 to n. An empty one is (0, 0).
func (r Range) Elements(n int) (from, to int) {
	start, stop := max(fromEnd(r.Start, n), 0), min(fromEnd(r.Stop, n), int64(n)-1)
	if start > stop {
		return 0, 0
	}
	return int(start), int(stop) + 1
}

// Bytes is Elements by the rule of GETRANGE and BITCOUNT, for which a stop
// before the beginning means the first byte.
func (r Range) Bytes(n int) (from, to int) {
	if r.Start < 0 && r.Start > r.Stop {
		return 0, 0
	}
	return Range{r.Start, max(fromEnd(r.Stop, n), 0)}.Elements(n)
}

func fromEnd(index int64, n int) int64 {
	if index < 0 {
		return index + int64(n)
	}
	return index
}
