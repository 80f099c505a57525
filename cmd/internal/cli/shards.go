package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/shard"
)

func init() {
	register(command{
		name:     "shards",
		operands: []string{"[rebalance|drain|forget|cancel]", "[NAME]"},
		summary:  "show the shards, or move slots between them",
		about: `With no action, show each shard's slots, keys, memory and leader, and any move in progress.

  rebalance    even out the slots over all shards
  drain NAME   move all a shard's slots to the others
  forget NAME  take a shard out of the cluster. Any slots that it has are given away without their keys.
  cancel       give up the moves that have yet to begin

The cluster makes the moves by itself, and goes on if this command is stopped. Run it again to wait for them.`,
		declare: declareShards,
	})
}

// shardsCall is one run of the command.
type shardsCall struct {
	invocation
	send             func(ctx context.Context, args ...string) (string, error)
	dryRun, loseKeys bool
	action, name     string
}

func declareShards(f *flags) action {
	var s shardsCall
	g := f.group("Flags")
	asJSON := g.Bool("json", false, "print JSON instead of a table")
	g.BoolVar(&s.dryRun, "dry-run", false, "show the moves of a rebalance or a drain, and make none")
	g.BoolVar(&s.loseKeys, "lose-keys", false, "let forget take out a shard that still has slots, and is gone for good")
	s.send = declareOrder(f)
	return func(ctx context.Context, call invocation) error {
		s.invocation = call
		if err := s.readOperands(); err != nil {
			return err
		}
		o, err := s.overview(ctx)
		if err == nil && s.action != "" {
			o, err = s.change(ctx, o)
		}
		switch {
		case err != nil || o == nil:
			return err
		case *asJSON:
			text, _ := json.MarshalIndent(o, "", "  ") // strings and numbers cannot fail
			return call.print(string(text) + "\n")
		}
		return call.print(shardsTable(o))
	}
}

func (s *shardsCall) readOperands() error {
	words := append(slices.Clone(s.operands), "", "")
	s.action, s.name = words[0], words[1]
	named := s.action == "drain" || s.action == "forget"
	switch {
	case !named && !slices.Contains([]string{"", "rebalance", "cancel"}, s.action):
		return usagef("unknown action %q (see mayfly shards --help)", s.action)
	case named && s.name == "":
		return usagef("%s needs the name of a shard", s.action)
	case !named && s.name != "":
		return usagef("unexpected argument %q (see mayfly shards --help)", s.name)
	case s.dryRun && s.action != "rebalance" && s.action != "drain":
		return usagef("--dry-run goes with rebalance or drain")
	}
	return nil
}

func (s *shardsCall) overview(ctx context.Context) (*shard.Overview, error) {
	reply, err := s.send(ctx, "SHARDS")
	if err != nil {
		return nil, err
	}
	o := new(shard.Overview)
	if err := json.Unmarshal([]byte(reply), o); err != nil {
		return nil, fmt.Errorf("read the list of shards: %w", err)
	}
	return o, nil
}

func shardsTable(o *shard.Overview) string {
	rows := "SHARD\tSTATE\tSLOTS\tKEYS\tMEMORY\tLEADER\tNODES\tRANGES\n"
	for _, s := range o.Shards {
		state, keys, memory := "down", "-", "-"
		if s.Up {
			state, keys, memory = "up", fmt.Sprint(s.Keys), fmt.Sprintf("%.1f MiB", float64(s.UsedBytes)/(1<<20))
		}
		alive := 0
		for _, n := range s.Nodes {
			if n.Alive {
				alive++
			}
		}
		rows += fmt.Sprintf("%s\t%s\t%d\t%s\t%s\t%s\t%d of %d\t%s\n", cell(s.Name), state, s.Slots.Len(),
			keys, memory, cell(s.Leader), alive, len(s.Nodes), cell(s.Slots.String()))
	}
	var text strings.Builder
	text.WriteString(aligned(rows))
	if move := o.Map.Moving(); move != nil {
		fmt.Fprintf(&text, "\nMoving %s from %s to %s. %d slots are still to move.\n",
			move.Slots, cell(move.From), cell(move.To), slotsIn(o.Map.Plan))
	}
	if o.Map.Failure != "" {
		fmt.Fprintf(&text, "\nThe last plan was given up: %s\n", cell(o.Map.Failure))
	}
	return text.String()
}

func slotsIn(plan []shard.Move) (slots int) {
	for _, move := range plan {
		slots += move.Slots.Len()
	}
	return slots
}

// describePlan gives one line for each pair of shards.
func describePlan(plan []shard.Move) string {
	var merged []shard.Move
	for _, move := range plan {
		if last := len(merged) - 1; last >= 0 && merged[last].From == move.From && merged[last].To == move.To {
			merged[last].Slots = merged[last].Slots.With(move.Slots)
		} else {
			merged = append(merged, move)
		}
	}
	var text strings.Builder
	for _, move := range merged {
		fmt.Fprintf(&text, "%d slots from %s to %s: %s\n", move.Slots.Len(), cell(move.From), cell(move.To), move.Slots)
	}
	if len(plan) == 0 {
		text.WriteString("No slot needs to move.\n")
	}
	return text.String()
}
