package fsm_test

import (
	"testing"

	"github.com/mayfly/mayfly/fsm"
)

// expectIn is expect for another database than 0.
func (r *rig) expectIn(db int, want string, args ...string) {
	r.t.Helper()
	o := op(args...)
	o.DB = db
	if got := r.run(o).String(); got != want {
		r.t.Fatalf("%q in database %d: got %s, want %s", args, db, got, want)
	}
}

func (r *rig) setDatabases(n string) {
	r.apply(fsm.LeaderSettingsOp(map[string]string{"databases": n}))
}

func TestKeysAndFeedsOfLaterDatabasesAreInSnapshots(t *testing.T) {
	r := newRig(t)
	r.setDatabases("256")
	r.expectIn(255, "OK", "FEED", "ADD", "changes", "EVENTS", "set")
	r.expectIn(16, "OK", "EXPIRE.FEED", "ADD", "expiries")
	r.expect("OK", "SET", "swapped", "v")
	r.expect("OK", "SWAPDB", "0", "40")
	before := r.digest()
	r.restart()
	if after := r.digest(); after != before {
		t.Errorf("the digest was %s, and is %s", before, after)
	}
	r.expectIn(40, `"v"`, "GET", "swapped")
	r.expectIn(255, "OK", "SET", "k", "v")
	r.expectIn(255, "(integer) 1", "XLEN", "changes")
	r.expectIn(16, "OK", "SET", "brief", "v", "PX", "1")
	r.now += 2
	r.expectIn(16, "(integer) 0", "DEL", "brief")
	r.expectIn(16, "(integer) 1", "XLEN", "expiries")
}

func TestFlushAllReachesKeysBeyondALoweredSetting(t *testing.T) {
	r := newRig(t)
	r.setDatabases("32")
	r.expectIn(31, "OK", "SET", "k", "v")
	r.setDatabases("16")
	r.expect("OK", "FLUSHALL")
	r.expectIn(31, "(integer) 0", "DBSIZE")
}

// A node that replayed the log knows which databases were once used, and one that loaded a snapshot does not.
func TestFlushAllDoesNotDependOnWhichDatabasesWereOnceUsed(t *testing.T) {
	for _, restarted := range []bool{false, true} {
		r := newRig(t)
		r.setDatabases("32")
		r.expectIn(31, "OK", "FEED", "ADD", "changes", "EVENTS", "flush")
		r.expectIn(31, "OK", "SET", "k", "v")
		r.expectIn(31, "(integer) 1", "DEL", "k")
		r.expectIn(31, "(integer) 1", "DEL", "changes")
		r.setDatabases("16")
		if restarted {
			r.restart()
		}
		r.expect("OK", "FLUSHALL")
		r.expectIn(31, "(integer) 0", "XLEN", "changes")
	}
}
