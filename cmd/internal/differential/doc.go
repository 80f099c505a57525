// Package differential tests a Mayfly node against a real Redis from PATH, by
// sending both the same seeded random commands:
//
//	go test -tags integration ./cmd/internal/differential -run TestFamily/strings -commands 50000
//
// The commands come from fsm/fsmtest. A failure prints the seed for -seed.
package differential
