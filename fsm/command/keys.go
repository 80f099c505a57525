package command

import "github.com/mayfly/mayfly/fsm/resp"

// Keys says which arguments are key names: every Step-th from First to Last,
// and those that Find returns.
type Keys struct {
	// A negative Last counts from the end. A zero First means no fixed keys.
	First, Last, Step int
	// Find returns the positions of keys that depend on other arguments. It
	// may assume the arity and nothing more.
	Find func(args [][]byte) []int
	// FindAtLevelOne is set if Find knows options that level 1 does not.
	FindAtLevelOne func(args [][]byte) []int
}

// The common shapes.
var (
	FirstKey  = Keys{First: 1, Last: 1, Step: 1}
	SecondKey = Keys{First: 2, Last: 2, Step: 1}
	TwoKeys   = Keys{First: 1, Last: 2, Step: 1}
	AllKeys   = Keys{First: 1, Last: -1, Step: 1}
)

// Counted returns a Find for a key count at the position, followed by the keys.
func Counted(pos int) func(args [][]byte) []int {
	return func(args [][]byte) []int {
		n, ok := resp.ParseInt(args[pos])
		if !ok || n < 0 || n >= int64(len(args)-pos) {
			return nil
		}
		positions := make([]int, n)
		for i := range positions {
			positions[i] = pos + 1 + i
		}
		return positions
	}
}

// Named reports whether the command can name a key.
func (k *Keys) Named() bool { return k.First != 0 || k.Find != nil }

// Several reports whether the command can name more than one key.
func (k *Keys) Several() bool { return k.First != k.Last || k.Find != nil }

// Each calls fn with every key among the arguments.
func (k *Keys) Each(args [][]byte, fn func(key []byte)) {
	k.eachFixed(len(args), func(position int) { fn(args[position]) })
	if k.Find != nil {
		for _, i := range k.Find(args) {
			fn(args[i])
		}
	}
}

// eachFixed calls fn with the positions from First to Last, among n arguments.
func (k *Keys) eachFixed(n int, fn func(position int)) {
	if k.First == 0 {
		return
	}
	last := min(k.Last, n-1)
	if last < 0 {
		last += n
	}
	for i := k.First; i <= last; i += k.Step {
		fn(i)
	}
}
