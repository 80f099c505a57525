package write

import (
	"runtime"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/format"
)

func TestASharedEntryLeavesWithAMembersOrAtItsTime(t *testing.T) {
	l, term := leadAlone(t)
	entry := func() []byte { return (&format.Entry{Kind: format.Leader}).Encode() }
	if err := l.appendShared(term, entry(), time.Millisecond); err != nil {
		t.Fatal(err)
	}
	before, err := l.Append(term, "", entry())
	if err != nil {
		t.Fatal(err)
	}
	shared := make(chan error, 1)
	go func() { shared <- l.appendShared(term, entry(), time.Hour) }()
	for waiting := false; !waiting; runtime.Gosched() {
		l.mu.Lock()
		waiting = l.forming != nil
		l.mu.Unlock()
	}
	after, err := l.Append(term, "a", entry())
	if sharedErr := <-shared; err != nil || sharedErr != nil || after != before+2 {
		t.Errorf("entries at %d and %d around the shared one: %v, %v", before, after, err, sharedErr)
	}
}
