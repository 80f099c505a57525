package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
)

func init() {
	register(command{
		name:    "recover",
		summary: "start again from one node after a majority is lost for good",
		about: `Make one stopped node the only voter of a new cluster that starts from its data. This is for a
majority of voters that will never return, or that lost power under --fsync never, and for a log
entry that stops or hangs every node. It can lose acknowledged writes. While a majority stands,
use "mayfly remove" instead.

Without --yes it changes nothing and says what the folder holds. Stop every surviving node, run it
so on each, and recover the one with the highest term, or for equal terms the highest index.`,
		declare: declareRecover,
	})
}

const recoveryRisks = `
What may be lost:
  - Every write that this node had not stored, even if it was acknowledged. Keys deleted since then come back.
  - A write that it had stored takes effect, even if its client was told that the outcome was unknown.
  - The other nodes' data. If a majority of them is in fact running, there will be two separate clusters.
`

func declareRecover(f *flags) action {
	g := f.group("Flags")
	dir := g.String("dir", "mayfly-data", "`path` of the stopped node's data folder")
	skip := g.UintSlice("skip-entry", nil, "leave out the commands of the log entry with this `index`; may be repeated")
	acceptDiverged := g.Bool("accept-diverged", false, "recover a node whose state differs from the majority's")
	confirmed := g.Bool("yes", false, "recover, accepting what may be lost")

	return func(_ context.Context, call invocation) error {
		recovery := cluster.Recovery{Dir: *dir, AcceptDiverged: *acceptDiverged}
		for _, index := range *skip {
			recovery.Skip = append(recovery.Skip, uint64(index))
		}
		if !*confirmed {
			s, err := recovery.Examine()
			if err != nil {
				return err
			}
			unchanged := errors.New("nothing was changed: add --yes to recover from this node")
			return errors.Join(call.print(describeSalvage(s)), unchanged)
		}
		s, err := recovery.Run()
		if errors.Is(err, cluster.ErrDiverged) {
			return fmt.Errorf("%w: recover another node, or add --accept-diverged if none is left", err)
		}
		if err != nil {
			return err
		}
		return call.print(describeSalvage(s) + fmt.Sprintf(`
Recovered. Start this node as before: it is a cluster of one.
Then start the others with empty data folders and --join, and without --bootstrap-expect.
This node's old files are in %s, which you can delete once all is well.
`, s.Dir))
	}
}

func describeSalvage(s cluster.Salvage) string {
	text := fmt.Sprintf("Last entry:  term %d, index %d, written %s\nMembers:     %s\n",
		s.Term, s.Index, s.Written.UTC().Format(time.RFC3339), strings.Join(s.Members, ", "))
	if s.Damage != nil {
		text += fmt.Sprintf("Damage:      the log cannot be read past that entry (%v)\n", s.Damage)
	}
	if s.Diverged {
		text += "Diverged:    an audit found that this node's state differs from the majority's; prefer another node\n"
	}
	if s.Interrupted != 0 {
		text += fmt.Sprintf("Stopped in:  entry %d, while it replayed its log; see --skip-entry\n", s.Interrupted)
	}
	for _, skipped := range s.Skipped {
		text += describeSkipped(skipped)
	}
	return text + recoveryRisks
}

func describeSkipped(skipped cluster.Skipped) string {
	if skipped.Unreadable != nil {
		return fmt.Sprintf("\nEntry %d is left out. Its commands are lost, and cannot be listed: %v\n",
			skipped.Index, skipped.Unreadable)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\nEntry %d is left out. These commands are lost:\n", skipped.Index)
	for _, payload := range skipped.Payloads {
		for _, line := range fsm.Describe(payload) {
			fmt.Fprintf(&text, "  %s\n", line)
		}
	}
	return text.String()
}
