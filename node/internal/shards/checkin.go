package shards

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/route"
)

const (
	// checkInTimeout leaves main time for an election.
	checkInTimeout = 5 * time.Second
	// complainEvery is how often a shard that main does not let in says so.
	complainEvery = 30 * time.Second
)

// greeting is what a shard's leader sends main, and welcome the answer.
type greeting struct {
	Shard   shard.Introduction `json:"shard"`
	Edition uint64             `json:"edition"`
	// Fresh is set if the shard has no shared state at all.
	Fresh bool `json:"fresh"`
}

type welcome struct {
	// Refusal is main's own answer. Failure says only that this member could not give one.
	Refusal string       `json:"refusal,omitempty"`
	Failure string       `json:"failure,omitempty"`
	Order   *shard.Order `json:"order,omitempty"`
	Data    []byte       `json:"data,omitempty"`
}

type checker struct {
	*leader
	complained time.Time
}

func (c *checker) introduction(own *shard.Standing) shard.Introduction {
	in := shard.Introduction{Name: own.Name, Group: own.Group, FormerGroup: own.FormerGroup, Claim: own.Claim}
	for _, member := range c.router.Cluster.Status().Members {
		in.Peers = append(in.Peers, member.PeerAddr)
	}
	slices.Sort(in.Peers)
	return in
}

// checkIn acts if this shard or main has news for the other.
func (c *checker) checkIn() (more bool) {
	own := c.standing()
	in := c.introduction(own)
	var err error
	switch {
	case own.IsMain() && own.FormerGroup != "":
		err = c.confirm(own)
	case own.IsMain() && own.Map.News(&in):
		err = c.commit(&shard.Order{Kind: shard.Admit, Shard: in}, nil)
	case own.IsMain():
	case !own.Admitted() || own.Map.News(&in) || c.mainHasNews(own):
		err = c.greetMain(&greeting{Shard: in, Edition: own.Edition, Fresh: !own.Admitted()})
	}
	if err != nil && c.ctx.Err() == nil && time.Since(c.complained) > complainEvery {
		c.complained = time.Now()
		c.log.Warn("this shard is waiting for main", "shard", own.Name, "error", err)
	}
	if !own.Admitted() && c.standing().Admitted() {
		c.log.Info("main has admitted this shard", "shard", own.Name)
	}
	return false
}

func (c *checker) mainHasNews(own *shard.Standing) bool {
	return slices.ContainsFunc(c.router.Shards(), func(k route.Known) bool {
		return k.Name == shard.Main && k.Up && k.Report != nil &&
			(k.Report.Map.Epoch != own.Map.Epoch || k.Report.Edition != own.Edition)
	})
}

// greetMain tries each address at which main may be, and logs what the first to answer gives.
func (c *checker) greetMain(g *greeting) error {
	question, _ := json.Marshal(g) // strings and numbers cannot fail
	failure := errors.New("--join must have the peer address of a node of main")
	for _, addr := range c.router.MainAddresses() {
		ctx, cancel := context.WithTimeout(c.ctx, checkInTimeout)
		text, err := c.router.AskAt(ctx, shard.Main, addr, replica.TopicCheckIn, question)
		cancel()
		var w welcome
		if err == nil {
			err = json.Unmarshal(text, &w)
		}
		switch {
		case err != nil:
			failure = errors.Join(failure, fmt.Errorf("%s: %w", addr, err))
		case w.Refusal != "":
			return errors.New(w.Refusal)
		case w.Order == nil:
			failure = fmt.Errorf("%s: %s", addr, w.Failure)
		default:
			return c.commit(w.Order, w.Data)
		}
	}
	return failure
}

// serveCheckIn runs on any member of main.
func (s *Service) serveCheckIn(question []byte) []byte {
	var g greeting
	w := welcome{Refusal: "the greeting is malformed"}
	if json.Unmarshal(question, &g) == nil && shard.CheckName(g.Shard.Name) == nil && g.Shard.Name != shard.Main {
		w = s.welcome(&g)
	}
	text, _ := json.Marshal(w) // strings and numbers cannot fail
	return text
}

func (s *Service) welcome(g *greeting) (w welcome) {
	if !s.router.CaughtUp() {
		return welcome{Failure: "the node has not caught up"}
	}
	if s.router.Level() < level.Two {
		return welcome{Refusal: "no shard can join until every member of main has been upgraded"}
	}
	if _, err := s.router.Cluster.Barrier(time.Now().Add(checkInTimeout / 2)); err != nil {
		return welcome{Failure: err.Error()}
	}
	// The refusals are tried on a copy, so that a shard which keeps asking does not fill the log.
	if trial := s.standing().Map.Clone(); trial.News(&g.Shard) {
		if err := trial.Admit(&g.Shard); err != nil {
			return welcome{Refusal: err.Error()}
		}
		if err := s.tellMain(&shard.Order{Kind: shard.Admit, Shard: g.Shard}); err != nil {
			return welcome{Failure: err.Error()}
		}
	}
	if s.standing().FormerGroup != "" {
		return welcome{Failure: "main has been recovered, and has yet to hear from every shard"}
	}
	w.Order, w.Data = s.router.Machine.Offer(g.Edition, g.Fresh)
	return w
}

// confirm ends main's recovery, once every shard has said which slots it serves and none is in the middle of a move.
func (c *checker) confirm(own *shard.Standing) error {
	order := &shard.Order{Kind: shard.Confirm, Claims: map[string]shard.Claim{}}
	for _, k := range c.router.Survey(c.ctx)[1:] {
		switch {
		case own.Map.IsLost(k.Name):
		case !k.Up || !k.Report.Claim.Sealed.Empty():
			return fmt.Errorf("main has been recovered, and serves no slot until the shard %s has answered", k.Name)
		default:
			order.Claims[k.Name], order.Edition = k.Report.Claim, max(order.Edition, k.Report.Edition)
		}
	}
	return c.commit(order, nil)
}
