package faults

import (
	"errors"
	"fmt"
)

// A workload is a kind of client and the check of what such clients saw.
type workload struct {
	name    string
	clients int
	// prepare and finish, if set, run before the first fault and after the last.
	prepare, finish func(*client) error
	// step makes one request. Its second argument numbers the workload's clients.
	step  func(c *client, nth int)
	check func([]op) error
	// needs lists what must have been acknowledged for the check to mean anything.
	needs []kind
	// timed says that the workload is about deadlines.
	timed bool
}

// leastAcked is how often, in a round, each op that a workload needs must succeed.
const leastAcked = 5

// newWorkloads returns the workloads of one round.
func newWorkloads() []workload {
	return []workload{registers(), leases(), ledger(), queue(), bank(), echoes(), retries()}
}

// judge checks a round's history.
func judge(workloads []workload, history []op) error {
	var errs []error
	for _, w := range workloads {
		if err := w.judge(w.own(history)); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", w.name, err))
		}
	}
	return errors.Join(errs...)
}

func (w workload) own(history []op) []op {
	return filter(history, func(o op) bool { return o.Workload == w.name })
}

func (w workload) judge(ops []op) error {
	for _, o := range ops {
		if o.Outcome == unexpected {
			return violation("an error that no fault explains: %v", o)
		}
	}
	if err := w.check(ops); err != nil {
		return err
	}
	return w.checkEnough(ops)
}

func (w workload) checkEnough(ops []op) error {
	for _, k := range w.needs {
		if count := len(ackedOf(ops, k)); count < leastAcked {
			return fmt.Errorf("%w: too little work: %s was acknowledged %d times, and %d are needed",
				errInconclusive, k, count, leastAcked)
		}
	}
	return nil
}
