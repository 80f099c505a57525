// Package deploy holds the files that run Mayfly elsewhere, and the tests that
// run those files. The tests need Docker and the build tag "integration".
package deploy
