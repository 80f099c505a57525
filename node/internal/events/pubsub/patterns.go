package pubsub

import "github.com/mayfly/mayfly/fsm/glob"

// Every message is tried against every pattern, under the state's lock, and one
// match can be quadratic. So each subscriber's patterns have a budget of steps for
// each log entry. One that passes it is disconnected, like one that reads too slowly.
const (
	// MaxPatternSteps takes a few tenths of a second.
	MaxPatternSteps = 50_000_000
	// visitSteps is the cost of coming to a pattern at all.
	visitSteps = 8
	// copiedBytesPerStep prices the building of a message for a pattern that matches.
	copiedBytesPerStep = 4
)

// budget is what one subscriber's patterns have cost.
type budget struct {
	subscriber Subscriber
	patterns   int
	// steps were taken in the round with this number.
	round uint64
	steps int
	spent bool
}

// NextRound renews the budgets. It is called once for each log entry.
func (h *Hub) NextRound() { h.round.Add(1) }

// matches reports whether a message goes to the pattern's subscribers, and charges for it.
//
// A pattern is matched once however many share it, so any one of them pays.
func (h *Hub) matches(pattern string, t *topic, channel, message []byte) bool {
	for payer := h.payer(t); payer != nil; payer = h.payer(t) {
		if round := h.round.Load(); payer.round != round {
			payer.round, payer.steps = round, 0
		}
		matched, steps := glob.MatchWithin(pattern, channel, MaxPatternSteps-payer.steps)
		payer.steps += visitSteps + steps
		if matched {
			payer.steps += (len(pattern) + len(channel) + len(message)) / copiedBytesPerStep
		}
		if payer.steps <= MaxPatternSteps {
			return matched
		}
		payer.spent = true
		payer.subscriber.Disconnect("its patterns take too long to match")
	}
	return false
}

// payer returns the budget of a subscriber to the pattern, or nil if all have been disconnected.
func (h *Hub) payer(t *topic) *budget {
	if t.payer != nil && !t.payer.spent {
		return t.payer
	}
	t.payer = nil
	for s := range t.subscribers {
		if b := h.budgets[s]; !b.spent {
			t.payer = b
			break
		}
	}
	return t.payer
}

func (h *Hub) patternAdded(s Subscriber) {
	if h.budgets == nil {
		h.budgets = map[Subscriber]*budget{}
	}
	if h.budgets[s] == nil {
		h.budgets[s] = &budget{subscriber: s}
	}
	h.budgets[s].patterns++
}

func (h *Hub) patternRemoved(s Subscriber, t *topic) {
	b := h.budgets[s]
	if t.payer == b {
		t.payer = nil
	}
	b.patterns--
	if b.patterns == 0 {
		delete(h.budgets, s)
	}
}
