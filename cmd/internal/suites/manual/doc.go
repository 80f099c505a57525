// Package manual keeps docs/ true. Its tests generate the reference from the
// code, follow every link, and run the tutorial. After a change to a setting,
// flag, command, metric, limit or package, bring the pages up to date with
//
//	go test ./cmd/internal/suites/manual -update
package manual
