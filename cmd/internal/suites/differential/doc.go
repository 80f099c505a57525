// Package differential tests a Mayfly node against a real Redis from PATH, by
// sending both the same seeded random commands:
//
//	go test -tags integration ./cmd/internal/suites/differential -run TestFamily/strings -commands 50000
//
// The commands come from fsm/fsmtest. The seed is fixed, so that a run can be
// repeated. To look for new differences, give -seed 0, which picks one at random;
// a failure prints it.
package differential
