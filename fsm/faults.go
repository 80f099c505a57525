//go:build faults

package fsm

import "github.com/mayfly/mayfly/fsm/internal/faults"

// PutBugBack gives every Machine the named bug. It comes before the first is made.
func PutBugBack(name string) { faults.Present = name }
