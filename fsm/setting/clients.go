package setting

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// ClientMemory is maxmemory-clients: a number of bytes, or a percentage of
// maxmemory. At most one is set.
type ClientMemory struct{ Bytes, Percent int64 }

// leastClientMemory leaves room for a client that comes to raise the limit.
const leastClientMemory = 128 << 10

// ClientMemoryLimit returns maxmemory-clients in bytes, or zero for no limit. As
// in Redis, a percentage is no limit while maxmemory is none.
func (v *Values) ClientMemoryLimit() int64 {
	limit := v.ClientMemory.Bytes
	if percent := v.ClientMemory.Percent; percent > 0 {
		limit = v.MaxMemory/100*percent + v.MaxMemory%100*percent/100 // cannot overflow
	}
	if limit == 0 {
		return 0
	}
	return max(limit, leastClientMemory)
}

var clientMemoryField = field{
	placeholder: "SIZE|PERCENT%",
	unit:        "bytes",
	bounds:      describeBounds(0, math.MaxInt64),
	set: func(v *Values, s string) error {
		digits, isPercent := strings.CutSuffix(s, "%")
		parse := ParseMemory
		if isPercent {
			parse = parseInteger
		}
		n, err := parse(digits)
		switch {
		case err != nil || n < 0:
			return errors.New("argument must be a memory or percent value")
		case !isPercent:
			v.ClientMemory = ClientMemory{Bytes: n}
		case n > 100:
			return errors.New("percentage argument must be less or equal to 100")
		default:
			v.ClientMemory = ClientMemory{Percent: n}
		}
		return nil
	},
	get: func(v *Values) string {
		if v.ClientMemory.Percent > 0 {
			return strconv.FormatInt(v.ClientMemory.Percent, 10) + "%"
		}
		return strconv.FormatInt(v.ClientMemory.Bytes, 10)
	},
}
