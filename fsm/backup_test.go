package fsm_test

import (
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
)

func TestAWriteThatAnImportKeepsOutDoesNotSpendItsToken(t *testing.T) {
	r := newRig(t)
	r.apply(op("IMPORT", "BEGIN", "job", "run"), op("IMPORT", "LOCK", "job", "run"))
	transaction := func() string { return string(r.apply(transactionWithToken("both", op("INCR", "n"))...)) }
	r.expectOnce("-READONLY", "one", "INCR", "n")
	r.expectOnce("-READONLY", "script", "EVAL", "return redis.call('incr', 'n')", "0")
	if got := transaction(); !strings.HasPrefix(got, "-EXECABORT Transaction discarded because of: READONLY") {
		t.Errorf("the transaction got %q", got)
	}
	r.expect("OK", "IMPORT", "END", "job", "run")
	r.expectOnce(":1", "one", "INCR", "n")
	r.expectOnce(":2", "script", "EVAL", "return redis.call('incr', 'n')", "0")
	if got := transaction(); got != "*1\r\n:3\r\n" {
		t.Errorf("the transaction got %q", got)
	}
}

func TestFeedLagCountsWhatIsNotAcknowledged(t *testing.T) {
	r := newRig(t)
	expect := func(records, ageMs int64) {
		t.Helper()
		if got, want := r.machine.FeedLag(r.now), (fsm.FeedLag{Records: records, AgeMs: ageMs}); got != want {
			t.Fatalf("the lag is %+v, want %+v", got, want)
		}
	}
	r.expect("OK", "EXPIRE.FEED", "ADD", "feed")
	for range 3 {
		r.expect("OK", "SET", "k", "v", "PX", "1")
		r.now += 1000
		r.apply(r.due()...)
	}
	expect(0, 0) // nothing says what a reader with no group has read
	r.expect("OK", "XGROUP", "CREATE", "feed", "slow", "0")
	r.expect("OK", "XGROUP", "CREATE", "feed", "quick", "$")
	expect(3, 2000)
	r.apply(op("XREADGROUP", "GROUP", "slow", "c", "COUNT", "2", "STREAMS", "feed", ">"))
	expect(3, 2000)
	r.expect("(integer) 2", "XACK", "feed", "slow", "1800000001000-0", "1800000002000-0")
	r.now += 5
	expect(1, 5)
	r.apply(op("XREADGROUP", "GROUP", "slow", "c", "NOACK", "STREAMS", "feed", ">"))
	expect(0, 0)
	r.expect("OK", "SET", "feed", "another type")
	expect(0, 0)
}
