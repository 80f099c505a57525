package simulator

import (
	"fmt"
	"strconv"
	"strings"
)

// followSnapshots reads a line of a process's log, and fails if it has saved a snapshot behind one that it has loaded.
// Its log then has a gap, which clients would see only if it led before its next snapshot.
func (p *process) followSnapshots(line string) error {
	if index, ok := numberAfter(line, "snapshot loaded index="); ok {
		p.loaded.Store(index)
	}
	if index, ok := numberAfter(line, "snapshot complete up to: index="); ok && index < p.loaded.Load() {
		return fmt.Errorf("a node's latest snapshot has gone back from entry %d to entry %d", p.loaded.Load(), index)
	}
	return nil
}

// numberAfter returns the number with which a line ends, if it follows the text.
func numberAfter(line, text string) (uint64, bool) {
	_, digits, found := strings.Cut(line, text)
	if !found {
		return 0, false
	}
	n, err := strconv.ParseUint(digits, 10, 64)
	return n, err == nil
}
