package node_test

import "testing"

// The Redis against which the other descriptions are tested lacks MSETEX.
func TestMSETEXSaysWhereItsKeysAre(t *testing.T) {
	c := dial(t, startAlone(t, nil).Addr())
	c.expectMatch("COMMAND INFO msetex", `.*"index", 1\].*"keynumidx", 0, "firstkey", 1, "keystep", 2\].*`)
}
