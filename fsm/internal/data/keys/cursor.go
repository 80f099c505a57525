package keys

import "github.com/mayfly/mayfly/fsm/internal/engine"

// Storage's cursor is the top 53 bits of a hash. Lua prints a number to 14 digits, so clients get a short
// cursor: shortBase plus the top 40 bits. Any other number is taken for a long one, so that a scan which
// began at level 1 can go on.
const (
	shortBase  = 1 << 46
	shortCount = 1 << 40
	shortShift = 53 - 40
)

// ScanStep makes one step of a scan for a client, and returns the client's next cursor. It gives the
// storage's scan the function visit for the elements of the step, and ignore when it only looks ahead.
func ScanStep[F any](
	c *engine.Call, cursor uint64, count int, scan func(cursor uint64, count int, fn F) uint64, visit, ignore F,
) uint64 {
	if c.AtLevelOne() {
		return scan(cursor, count, visit)
	}
	if cursor-shortBase < shortCount {
		cursor = (cursor - shortBase) << shortShift
	}
	for next := scan(cursor, count, visit); next != 0; next = scan(next, 1, visit) {
		// The short cursor would bring back any visited element that shares it with the next. If there is
		// one, a single step from there ends no later than at the next, and this step must go on.
		short := next >> shortShift
		if after := scan(short<<shortShift, 1, ignore); after == 0 || after > next {
			return shortBase + short
		}
	}
	return 0
}

// ClientCursor returns the short cursor whose step holds a key with this cursor in storage.
func ClientCursor(stored uint64) uint64 { return shortBase + stored>>shortShift }
