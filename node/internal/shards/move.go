package shards

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/route"
)

// Step is a point in a move, just after the source's leader has done something.
type Step string

// The steps, in order.
const (
	Opened  Step = "opened"
	Copied  Step = "copied"
	Sealed  Step = "sealed"
	Drained Step = "drained"
	Decided Step = "decided"
	Settled Step = "settled"
)

const (
	// The copy goes on in rounds until one has at most fewKeys, or there have been mostRounds.
	fewKeys    = 1000
	mostRounds = 8
	// pieceBytes is the most of a large value that goes in one entry.
	pieceBytes = 1 << 20
	// mostSkew is how far the two shards' clocks may differ. A moved key's TTL changes by as much as they do.
	mostSkew = time.Second
	// sealedPatience is how long the slots stay sealed for something other than the target's verdict.
	sealedPatience = 200 * time.Millisecond
	// patience is how long a step waits for a shard that is up and not ready.
	patience = 30 * time.Second
	// retryPause comes between two attempts.
	retryPause = 500 * time.Millisecond
)

// decided ends an attempt: the target has given its verdict.
type decided struct{ shard.Verdict }

func (decided) Error() string { return "the target has decided the move" }

// hopeless ends an attempt, and the plan.
type hopeless string

func (h hopeless) Error() string { return string(h) }

type mover struct {
	*leader
	// reported is the ID of the last move that main has been told of. This shard's map may still have it.
	reported uint32
}

// move carries out the move in progress, if it is this shard's.
func (m *mover) move() (more bool) {
	own := m.standing()
	move := own.Map.Moving()
	var verdict shard.Verdict
	var err error
	switch {
	case own.Outgoing != nil: // an earlier leader has sealed it
		move = own.Outgoing
		verdict, err = m.conclude(move, errors.New("the shard has a new leader"))
	case move == nil || move.ID == m.reported:
		return false
	case move.From == own.Name && own.Verdict.Move >= move.ID:
		verdict = about(move, own.Verdict)
	case move.From == own.Name && !own.Map.Cancelled && !m.reaches(move.To):
		return false // each attempt would cost an entry in every shard's log
	case move.From == own.Name && !own.Map.IsLost(own.Name):
		verdict, err = m.conclude(move, (&attempt{leader: m.leader, move: move}).run())
	case own.IsMain() && own.Map.IsLost(move.From):
		verdict, err = m.giveAway(move)
	default:
		return false
	}
	if err == nil && !verdict.Owned && verdict.Failure == "" {
		m.rest(retryPause)
	}
	if err == nil && m.ctx.Err() == nil && m.tellMain(&shard.Order{Kind: shard.Finish, Verdict: verdict}) == nil {
		m.reported = move.ID
	}
	return false
}

func (m *mover) reaches(name string) bool {
	return slices.ContainsFunc(m.router.Shards(), func(k route.Known) bool { return k.Name == name && k.Up })
}

// about returns the verdict on a move. One on a later move means that this one never took place.
func about(move *shard.Move, v shard.Verdict) shard.Verdict {
	if v.Move != move.ID {
		return shard.Verdict{Move: move.ID}
	}
	return v
}

// conclude finds the verdict on an attempt that has ended with the cause, and logs it.
func (m *mover) conclude(move *shard.Move, cause error) (shard.Verdict, error) {
	verdict, err := m.verdictOn(move, cause)
	if err != nil {
		return verdict, err
	}
	m.passed(Decided)
	if err := m.commit(&shard.Order{Kind: shard.Settle, Move: *move, Verdict: verdict}, nil); err != nil {
		return verdict, err
	}
	m.passed(Settled)
	switch {
	case verdict.Owned:
		m.log.Info("moved slots", "slots", move.Slots.String(), "to", move.To)
	case verdict.Failure != "":
		m.log.Warn("slots were not moved", "to", move.To, "error", verdict.Failure)
	default:
		m.log.Info("a move was interrupted", "to", move.To, "cause", cause)
	}
	return verdict, nil
}

// verdictOn has the target refuse the move, unless it has decided already.
func (m *mover) verdictOn(move *shard.Move, cause error) (shard.Verdict, error) {
	refusal := shard.Verdict{Move: move.ID}
	if h, is := errors.AsType[hopeless](cause); is {
		refusal.Failure = string(h)
	}
	if _, is := errors.AsType[decided](cause); !is && !m.router.Map().IsLost(move.To) {
		cause = m.ask(move, &shard.Order{Kind: shard.Refuse, Verdict: refusal}, nil)
	}
	if d, is := errors.AsType[decided](cause); is {
		return about(move, d.Verdict), nil
	}
	// A target takes the slots only after a seal. So without one, and without a lost memory of one, none is needed.
	if own := m.standing(); m.router.Map().IsLost(move.To) || (own.Outgoing == nil && own.FormerGroup == "") {
		return refusal, nil
	}
	return refusal, cause
}

// giveAway stands in for a lost source, and has the target take the slots with no keys.
func (m *mover) giveAway(move *shard.Move) (shard.Verdict, error) {
	if m.standing().Map.IsLost(move.To) {
		return shard.Verdict{Move: move.ID}, nil
	}
	err := m.insist(patience, move, &shard.Order{Kind: shard.Open, Databases: m.standing().Databases}, nil)
	if err == nil {
		err = m.ask(move, &shard.Order{Kind: shard.Own}, nil)
	}
	if d, is := errors.AsType[decided](err); is {
		return about(move, d.Verdict), nil
	}
	return shard.Verdict{}, err
}

// ask logs an order at the move's target. The error is a decided if the reply is a verdict.
func (l *leader) ask(move *shard.Move, order *shard.Order, data []byte) error {
	if err := l.ctx.Err(); err != nil {
		return err
	}
	order.Move = *move
	reply, err := l.router.Send(move.To, fsm.ShardOp(order, data), len(data))
	if errors.Is(err, route.ErrNoRoom) {
		// Its policy would evict the keys that have come, but those are parked.
		return hopeless("the shard " + move.To + " refused the slots: it has no room under maxmemory")
	}
	if err != nil || reply == nil {
		return err
	}
	var d decided
	if err := json.Unmarshal(reply, &d.Verdict); err != nil {
		return err
	}
	return d
}

// insist is ask for an order that the target may not be ready for.
func (l *leader) insist(limit time.Duration, move *shard.Move, order *shard.Order, data []byte) error {
	deadline := time.Now().Add(limit)
	for wait := time.Millisecond; ; wait = min(2*wait, lookEvery/5) {
		err := l.ask(move, order, data)
		if err == nil || !strings.HasPrefix(err.Error(), "TRYAGAIN") || time.Now().After(deadline) || !l.rest(wait) {
			return err
		}
	}
}

func (l *leader) passed(step Step) {
	if l.afterStep != nil {
		l.afterStep(step)
	}
}

// attempt is one try at a move, by one leader.
type attempt struct {
	*leader
	move   *shard.Move
	copy   *fsm.Copy
	chunks int
}

// run always ends with an error, which is a decided if all has gone well.
func (a *attempt) run() error {
	own := a.standing()
	switch {
	case own.Map.Cancelled:
		return errors.New("the plan has been given up")
	case !own.Claim.Served.Contains(a.move.Slots):
		return hopeless("the shard " + own.Name + " does not serve the slots that the map gives it")
	case a.router.Machine.Import() != nil:
		return hopeless("an import into the shard " + own.Name + " is in progress")
	}
	if err := a.insist(patience, a.move, &shard.Order{Kind: shard.Open, Databases: own.Databases}, nil); err != nil {
		return err
	}
	a.passed(Opened)
	a.copy = a.router.Machine.Copy(a.move.Slots)
	defer a.copy.Close()
	for _, step := range []func() error{a.sendRound, a.checkTarget, a.catchUp, a.seal} {
		if err := step(); err != nil {
			return err
		}
	}
	return a.handOver()
}

// sendRound sends the chunks of the copy's present round.
func (a *attempt) sendRound() error {
	for {
		chunk, err := a.copy.Next()
		if chunk == nil {
			return err
		}
		for left := len(chunk); left > 0; {
			piece := chunk[len(chunk)-left:][:min(left, pieceBytes)]
			a.chunks, left = a.chunks+1, left-len(piece)
			order := &shard.Order{Kind: shard.Chunk, Number: a.chunks, More: left > 0}
			if err := a.ask(a.move, order, piece); err != nil {
				return err
			}
		}
	}
}

// checkTarget makes sure that nothing but the last changes will keep the slots sealed.
func (a *attempt) checkTarget() error {
	if !a.awaitForwarding(patience, false) {
		return hopeless("the shard " + a.move.From + " cannot deliver the records of a feed")
	}
	for deadline := time.Now().Add(patience); ; {
		before := a.router.Cluster.Now()
		report, err := a.router.SurveyOne(a.ctx, a.move.To)
		if err != nil {
			return err
		}
		theirs := report.Usage.NowMs
		skew := time.Duration(max(before-theirs, theirs-a.router.Cluster.Now())) * time.Millisecond
		switch {
		case skew > mostSkew:
			return hopeless(fmt.Sprintf("the clocks of the shards %s and %s differ by %v",
				a.move.From, a.move.To, skew))
		case report.Edition >= a.standing().Edition:
			return nil
		case time.Now().After(deadline) || !a.rest(lookEvery/5):
			return errors.New("the target does not have the latest settings and feeds")
		}
	}
}

// catchUp sends what has changed, until little is left.
func (a *attempt) catchUp() error {
	for range mostRounds {
		keys, err := a.copy.NextRound()
		if err == nil {
			err = a.sendRound()
		}
		if err != nil {
			return err
		}
		if keys <= fewKeys {
			break
		}
	}
	a.passed(Copied)
	return nil
}

func (a *attempt) seal() error {
	if err := a.commit(&shard.Order{Kind: shard.Seal, Move: *a.move}, nil); err != nil {
		return err
	}
	if a.standing().Outgoing == nil {
		return errors.New("the slots could not be sealed")
	}
	a.passed(Sealed)
	return nil
}

// handOver sends the last changes, and asks the target to take the slots.
func (a *attempt) handOver() error {
	forwarded := make(chan bool, 1)
	// The target's records of these keys must not overtake this shard's.
	go func() { forwarded <- a.awaitForwarding(sealedPatience, true) }()
	_, err := a.copy.NextRound()
	if err == nil {
		err = a.sendRound()
	}
	if !<-forwarded && err == nil {
		err = errors.New("the records of a feed were not delivered in time")
	}
	if err != nil {
		return err
	}
	a.passed(Drained)
	order, data, err := a.copy.Handover()
	if err != nil {
		return err
	}
	order.Number = a.chunks
	err = a.insist(mostSkew+sealedPatience, a.move, &order, data)
	if err == nil {
		err = errors.New("the target gave no verdict")
	}
	return err
}

// awaitForwarding reports whether the records that are in the outboxes now have left within the limit. Once sealed,
// it leaves out those whose stream is in the move.
func (a *attempt) awaitForwarding(limit time.Duration, sealed bool) bool {
	owed := slices.DeleteFunc(a.router.Machine.Outboxes(), func(box fsm.Outbox) bool {
		return sealed && a.move.Slots.Has(shard.Slot(box.Stream))
	})
	stillOwed := func(now fsm.Outbox) bool {
		return slices.ContainsFunc(owed, func(then fsm.Outbox) bool {
			return then.DB == now.DB && string(then.Stream) == string(now.Stream) && now.First <= then.Last()
		})
	}
	for deadline := time.Now().Add(limit); slices.ContainsFunc(a.router.Machine.Outboxes(), stillOwed); {
		if time.Now().After(deadline) || !a.rest(2*time.Millisecond) {
			return false
		}
	}
	return true
}
