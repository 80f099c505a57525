package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/mayfly/mayfly/fsm/shard"
)

const (
	progressEvery = 100 * time.Millisecond
	// silenceLimit is how long the command waits for a node, or a main, that does not answer.
	silenceLimit = time.Minute
	barWidth     = 32
)

// change carries out the action and waits for its moves. It returns nil after a dry run.
func (s *shardsCall) change(ctx context.Context, o *shard.Overview) (*shard.Overview, error) {
	plan, err := s.plan(o)
	switch {
	case err != nil:
		return nil, err
	case s.dryRun:
		return nil, s.print(describePlan(plan))
	case s.action == "cancel":
		return s.order(ctx)
	case s.action == "forget":
		return s.forget(ctx, o)
	case o.Map.Moving() != nil:
		s.say("Slots are being moved already. Waiting for that first.\n")
		if _, err := s.await(ctx); err != nil {
			return nil, err
		}
	}
	o, err = s.order(ctx)
	if err == nil && o.Map.Failure != "" {
		err = errors.New(o.Map.Failure)
	}
	return o, err
}

// plan works the moves out as main will, and warns of what they would break.
func (s *shardsCall) plan(o *shard.Overview) (plan []shard.Move, err error) {
	layout := o.Map
	if layout.Epoch == 0 {
		layout.Shards = []shard.Shard{{Name: shard.Main, Slots: shard.AllSlots()}}
	}
	switch s.action {
	case "rebalance":
		plan = layout.Rebalance()
	case "drain":
		plan, err = layout.Drain(s.name)
	}
	if len(plan) > 0 && o.CrossSlotCommands > 0 {
		s.say(fmt.Sprintf("Warning: commands or transactions have had keys in several slots, %d so far. "+
			"Once slots have moved, they get CROSSSLOT.\n"+
			"Give their keys one {tag}, or a database that is not sharded.\n", o.CrossSlotCommands))
	}
	return plan, err
}

func (s *shardsCall) forget(ctx context.Context, o *shard.Overview) (*shard.Overview, error) {
	at := slices.IndexFunc(o.Shards, func(summary shard.Summary) bool { return summary.Name == s.name })
	if at >= 0 && s.name != shard.Main && !o.Shards[at].Slots.Empty() && !o.Map.IsLost(s.name) {
		if o.Shards[at].Up {
			return nil, fmt.Errorf("the shard %s has slots, and is up: run 'mayfly shards drain %[1]s' first", s.name)
		} else if !s.loseKeys {
			return nil, fmt.Errorf("the shard %s has %d slots, whose keys would be lost: bring it back, "+
				"or if its nodes are stopped for good add --lose-keys", s.name, o.Shards[at].Slots.Len())
		}
	}
	o, err := s.order(ctx)
	if err == nil && o.Map.Find(s.name) != nil {
		o, err = s.order(ctx) // a move had to be decided first
	}
	if err == nil && o.Map.Find(s.name) != nil {
		err = fmt.Errorf("the slots of %s have not all been given away: %s", s.name, o.Map.Failure)
	}
	return o, err
}

// order sends the action, and waits until no move is left.
func (s *shardsCall) order(ctx context.Context) (*shard.Overview, error) {
	words := []string{"SHARDS", strings.ToUpper(s.action)}
	if s.name != "" {
		words = append(words, s.name)
	}
	if _, err := s.send(ctx, words...); err != nil {
		return nil, err
	}
	return s.await(ctx)
}

// await draws the progress of the plan.
func (s *shardsCall) await(ctx context.Context) (*shard.Overview, error) {
	bar := progressBar{say: s.say}
	if file, isFile := s.stderr.(*os.File); isFile {
		bar.inPlace = isatty.IsTerminal(file.Fd())
	}
	defer bar.end()
	for heard := time.Now(); ; {
		o, err := s.overview(ctx)
		if err == nil && !slices.ContainsFunc(o.Shards, mainIsUp) {
			err = errors.New("the shard main is down")
		}
		if err == nil {
			heard = time.Now()
			bar.draw(o)
			if o.Map.Moving() == nil && !slices.ContainsFunc(o.Shards, s.stillForwarding) {
				return o, nil
			}
		} else if time.Since(heard) > silenceLimit {
			return nil, fmt.Errorf("%w; the moves go on when it is back", err)
		}
		select {
		case <-ctx.Done():
			return nil, errors.New("stopped waiting; the moves go on, unless 'mayfly shards cancel' is run")
		case <-time.After(progressEvery):
		}
	}
}

func mainIsUp(s shard.Summary) bool { return s.Name == shard.Main && s.Up }

// stillForwarding keeps a drain waiting until the shard has delivered its feeds' records.
func (s *shardsCall) stillForwarding(summary shard.Summary) bool {
	return s.action == "drain" && summary.Name == s.name && (summary.Unforwarded > 0 || !summary.Up)
}

func (s *shardsCall) say(text string) {
	_, _ = fmt.Fprint(s.stderr, text) // the moves matter more than their commentary
}

// progressBar is redrawn in place on a terminal, and otherwise gets a line for each change.
type progressBar struct {
	say     func(string)
	inPlace bool
	total   int
	line    string
}

func (b *progressBar) draw(o *shard.Overview) {
	left := slotsIn(o.Map.Plan)
	b.total = max(b.total, left)
	if b.total == 0 || (left == 0 && o.Map.Failure != "") {
		return
	}
	filled := barWidth * (b.total - left) / b.total
	line := fmt.Sprintf("[%s%s] %d of %d slots",
		strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled), b.total-left, b.total)
	if move := o.Map.Moving(); move != nil {
		line += fmt.Sprintf(", %s to %s", cell(move.From), cell(move.To))
		for _, s := range o.Shards {
			if !s.Up && (s.Name == move.From || s.Name == move.To) && !o.Map.IsLost(s.Name) {
				line += ", waiting for " + cell(s.Name)
			}
		}
	}
	switch {
	case line == b.line:
	case b.inPlace:
		b.say("\r\x1b[K" + line)
	default:
		b.say(line + "\n")
	}
	b.line = line
}

func (b *progressBar) end() {
	if b.inPlace && b.line != "" {
		b.say("\n")
	}
}
