package fsm

import (
	"github.com/zeebo/xxh3"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/meta/once"
)

// Fingerprint returns the value for Op.Fingerprint: a hash of the databases and arguments of the
// command that a token covers, or of a transaction's commands. The case of a command's name does
// not count. A resend may come through another release, so the result must never change.
func Fingerprint(ops ...Op) uint64 {
	var sum uint64
	var buffer [32]byte
	for i := range ops {
		op := &ops[i]
		head := append(buffer[:0], byte(op.DB), flagIf(op.InTx, 1))
		for _, letter := range op.Args[0] {
			head = append(head, letter|' ')
		}
		sum = xxh3.HashSeed(head, sum+uint64(len(op.Args)))
		for _, arg := range op.Args[1:] {
			sum = xxh3.HashSeed(arg, sum)
		}
	}
	return sum
}

// Tokens returns how many ONCE tokens are kept, and what they count for against once-max-bytes.
func (m *Machine) Tokens() (count int, bytes int64) {
	m.reading(0, func(step *engine.Step) { count, bytes = once.Of(step.State).Size() })
	return count, bytes
}
