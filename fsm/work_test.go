package fsm_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
)

var pin = flag.Bool("pin", false, "rewrite the charges in "+workCasesFile)

const pinnedElements = 1000

// A node bounds its own commands when it makes them, and package lua tests the cost of scripts.
func TestEveryCommandHasAWorkCase(t *testing.T) {
	covered := map[string]bool{}
	_, cases := readWorkCases(t)
	for _, c := range cases {
		words := strings.Fields(strings.ToLower(lastCommand(c.text)))
		covered[words[0]], covered[strings.Join(words[:min(2, len(words))], "|")] = true, true
	}
	for _, spec := range fsm.Commands() {
		if !spec.Is(command.Internal) && spec.Group != command.Scripting && !covered[spec.Name] {
			t.Errorf("%s has no case for %s", workCasesFile, spec.Name)
		}
	}
}

func TestChargesArePinned(t *testing.T) {
	w := newWorkRig(t, pinnedElements).fill()
	lines, cases := readWorkCases(t)
	for _, c := range cases {
		w.reset()
		charged := w.do(c.text)
		lines[c.line] = fmt.Sprint(charged, " ", c.text)
		if charged != c.pinned && !*pin {
			t.Errorf("%s is charged %d, and was %d: nodes of two builds would disagree", c.text, charged, c.pinned)
		}
	}
	if *pin {
		w.check(os.WriteFile(workCasesFile, []byte(strings.Join(lines, "\n")), 0o644))
	}
}

// Each write runs with a limit below its price. Either it is refused and nothing shows of it, or it had
// made its first change by then, and must not have gone far past the limit.
func TestAWriteThatRunsOutChangesNothing(t *testing.T) {
	const mostOvershoot, smallCharge = 5, 20_000
	w := newWorkRig(t, pinnedElements).fill()
	_, cases := readWorkCases(t)
	for _, c := range cases {
		// Removing what is dead is no change that a client sees, but it shows in a digest.
		if strings.Contains(c.text, "PEXPIRE hash 1 ") || strings.Contains(c.text, "PEXPIRE zset 1;") {
			continue
		}
		for _, limit := range []int64{int64(c.pinned) / mostOvershoot, int64(c.pinned) * 2 / 3, int64(c.pinned) - 1} {
			w.reset()
			o := w.prepare(c.text)
			row, _ := table.Resolve(o.Args)
			if !row.Replicated() {
				break
			}
			w.do(fmt.Sprint("CONFIG notify-keyspace-events KEA; CONFIG command-work-limit ", limit))
			before := w.digest()
			w.commit(o)
			if w.outcomes[0] == fsm.Succeeded {
				if limit <= int64(c.pinned)/mostOvershoot && c.pinned > smallCharge && !finishesOnceBegun[row.Name] {
					t.Errorf("%s was charged %d under a limit of %d", c.text, w.charged, limit)
				}
				continue
			}
			refusal := fmt.Sprintf("ERR the command needs more work than command-work-limit allows (%d); "+
				"it changed nothing", limit)
			if got := w.reply().Text; !strings.HasPrefix(got, refusal) || w.digest() != before || len(w.events) > 0 {
				t.Errorf("%s under a limit of %d: %s, with the events %.200v, and the data changed: %v",
					c.text, limit, got, w.events, w.digest() != before)
			}
		}
	}
}

// finishesOnceBegun lists the writes that name no key, and so commit at their start.
var finishesOnceBegun = map[string]bool{"swapdb": true, "flushdb": true, "import|settle": true}
