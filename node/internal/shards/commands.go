package shards

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/route"
	"github.com/mayfly/mayfly/node/internal/session"
)

func (s *Service) commands() []session.Command {
	return []session.Command{{
		Name: "mayfly|shards", Arity: -2, Flags: command.Admin | command.NoScript | command.NoMulti,
		Traits: session.Waits, Level: level.Two, Run: s.shards,
		Summary: "Describes the shards in JSON, or with REBALANCE, DRAIN, FORGET or CANCEL " +
			"changes which has which slots.",
	}}
}

// operands has the orders that an operator may give, each with its number of names.
var operands = map[shard.OrderKind]int{shard.Rebalance: 0, shard.Cancel: 0, shard.Drain: 1, shard.Forget: 1}

func (s *Service) shards(c *session.Session, args [][]byte) error {
	if len(args) == 2 {
		text, _ := json.Marshal(s.Overview(s.sessions.Context())) // strings and numbers cannot fail
		c.Reply().Bulk(text)
		return nil
	}
	order := &shard.Order{Kind: shard.OrderKind(strings.ToLower(string(args[2])))}
	if names, known := operands[order.Kind]; !known || len(args) != 3+names {
		return resp.ErrSyntax
	} else if names > 0 {
		order.Shard.Name = string(args[3])
		if err := shard.CheckName(order.Shard.Name); err != nil {
			return resp.Error("ERR " + err.Error())
		}
	}
	action, err := "MAYFLY SHARDS "+strings.ToUpper(string(order.Kind)), s.tellMain(order)
	switch {
	case err == nil:
		c.Audit(action, session.Done, "shard", order.Shard.Name)
		c.Reply().OK()
	case session.IsUnknown(err):
		c.Audit(action, session.Unknown, "shard", order.Shard.Name)
	}
	return err
}

// Rebalance gives that order, after any moves that are in progress, and waits for its own.
func (s *Service) Rebalance(ctx context.Context) error {
	for ordered := false; ; {
		changed := s.router.Changed()
		main, err := s.router.SurveyOne(ctx, shard.Main)
		switch {
		case err != nil || main.Map.Moving() != nil:
		case ordered && main.Map.Failure != "":
			return errors.New(main.Map.Failure)
		case ordered:
			return nil
		default:
			if err := s.tellMain(&shard.Order{Kind: shard.Rebalance}); err != nil {
				return err
			}
			ordered = true
			continue
		}
		select {
		case <-changed:
		case <-time.After(lookEvery):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Overview asks every shard how it is.
func (s *Service) Overview(ctx context.Context) shard.Overview {
	o := shard.Overview{Shard: s.router.Shard(), Map: *s.router.Map()}
	for _, k := range s.router.Survey(ctx) {
		o.Shards = append(o.Shards, describe(&k))
		if k.Name == shard.Main && k.Up {
			o.Map = *k.Report.Map
		}
	}
	slices.SortFunc(o.Shards, func(a, b shard.Summary) int { return strings.Compare(a.Name, b.Name) })
	for i := range o.Shards {
		if record := o.Map.Find(o.Shards[i].Name); record != nil && o.Map.Moving() == nil {
			o.Shards[i].Slots = record.Slots // this node's view may be a moment behind
		}
	}
	if !o.Map.Spread {
		o.CrossSlotCommands = s.countCrossSlot(ctx)
	}
	return o
}

func describe(k *route.Known) shard.Summary {
	summary := shard.Summary{Name: k.Name, Slots: k.Slots, Up: k.Up, Nodes: []shard.Node{}}
	if k.Report == nil {
		return summary
	}
	summary.Edition = k.Report.Edition
	for _, m := range k.Report.Members {
		summary.Nodes = append(summary.Nodes, shard.Node{
			Name: m.Name, ID: m.ID, Role: m.Role(k.Report.Leader), Alive: m.Alive && k.Up,
			ClientAddr: m.Meta.ClientAddr, PeerAddr: m.PeerAddr, ClusterAddr: m.Meta.ClusterAddr,
		})
		if k.Up && m.ID == k.Report.Leader {
			summary.Leader = m.Name
		}
	}
	if usage := k.Report.Usage; usage != nil {
		summary.UsedBytes, summary.Unforwarded = usage.UsedBytes, usage.Unforwarded
		for _, db := range usage.Databases {
			summary.Keys += db.Keys
		}
	}
	return summary
}

// countCrossSlot adds up the counters of the nodes that answer within a second.
func (s *Service) countCrossSlot(ctx context.Context) int64 {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	total := s.sessions.Counters.CrossSlot.Load()
	for _, answer := range s.router.AskEveryone(ctx, replica.TopicCrossSlot, nil) {
		n, _ := resp.ParseInt(answer) // anything else counts for nothing
		total += n
	}
	return total
}

func (s *Service) serveCrossSlot([]byte) []byte {
	return strconv.AppendInt(nil, s.sessions.Counters.CrossSlot.Load(), 10)
}
