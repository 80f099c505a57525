//go:build linux || darwin

package fsm_test

import (
	"fmt"
	"math"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mayfly/mayfly/keyspace/meter"
)

// effort is what a command really took: the processor time of its thread, which other programs do
// not add to, and the bytes that it allocated.
type effort struct {
	time      time.Duration
	allocated uint64
}

func (w *workRig) threadTime() time.Duration {
	var now unix.Timespec
	w.check(unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now))
	return time.Duration(now.Nano())
}

// measure runs the last of the commands with the collector off.
func (w *workRig) measure(commands string) (meter.Work, effort) {
	entry := w.entry(w.prepare(commands))
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := w.threadTime()
	w.check(w.machine.Apply(entry))
	took := w.threadTime() - start
	runtime.ReadMemStats(&after)
	w.mustHaveSucceeded(commands)
	return w.charged, effort{took, after.TotalAlloc - before.TotalAlloc}
}

const (
	largeKeys = "string blob hll list set other-set small-set hash small-hash zset other-zset small-zset geo " +
		"stream doc filter"
	copiesDB = 15
)

// reachesFar matches the cases that change more than largeKeys and the key "new".
var reachesFar = regexp.MustCompile(`CONFIG|WATCH|FLUSH|FEED ADD|SETTLE|\bMSET|DEL \{keys|SET \{as|^MOVE`)

func (w *workRig) keepCopies() {
	for key := range strings.FieldsSeq(largeKeys) {
		w.do(fmt.Sprint("COPY ", key, " ", key, " DB ", copiesDB))
	}
}

// undo is a quicker reset, for after a case.
func (w *workRig) undo(commands string) {
	if reachesFar.MatchString(commands) {
		w.reset()
		w.keepCopies()
		return
	}
	w.do("IMPORT END name token; DEL new")
	for key := range strings.FieldsSeq(largeKeys) {
		back := op("COPY", key, key, "DB", "0", "REPLACE")
		back.DB = copiesDB
		w.commit(back)
	}
}

// checkPace fails for a case that does far more than it is charged for. A loop over n elements that
// the meter misses is charged some hundreds of units in all, so the margins can be wide. They grow
// with the machine's slowness, as under the race detector, and a case has several tries.
func checkPace(t *testing.T, n int) {
	const (
		timeMargin, fixedTime    = 10, 20 * time.Microsecond
		bytesPerUnit, fixedBytes = 16, 64 << 10
		tries                    = 5
	)
	w := newWorkRig(t, n).fill()
	w.keepCopies()
	slowness := math.Inf(1)
	for range tries {
		charged, took := w.measure("SORT list")
		slowness = min(slowness, max(1, float64(took.time)/float64(charged)))
	}
	_, cases := readWorkCases(t)
	for _, c := range cases {
		for try := 1; ; try++ {
			charged, took := w.measure(c.text)
			fixed := fixedTime
			if w.machine.EntryWork() > 0 || c.text != lastCommand(c.text) {
				fixed *= 5 // each try starts on fresh copies, which are not in the processor's cache
				w.undo(c.text)
			}
			t.Logf("%6.2f ns and %5.2f bytes a unit, %10d units: %s",
				float64(took.time)/float64(charged), float64(took.allocated)/float64(charged), charged, c.text)
			// The first use of a page of memory can be very slow in a virtual machine.
			allowed := slowness * float64(timeMargin*time.Duration(charged+meter.Work(took.allocated/2))+fixed)
			if float64(took.time) <= allowed && took.allocated <= bytesPerUnit*uint64(charged)+fixedBytes {
				break
			}
			if try == tries {
				t.Errorf("%s took %v and %d bytes, but was charged %d", c.text, took.time, took.allocated, charged)
				break
			}
		}
	}
}

func TestChargesKeepPaceWithWork(t *testing.T) { checkPace(t, 20_000) }
