package replica

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
)

// Topic is the first byte of a message between nodes. The numbers are fixed,
// since builds of different ages talk to each other.
type Topic byte

// The topics.
const (
	topicReclaim Topic = iota + 1
	topicProgress
	TopicDashboard
	TopicSentinel
	TopicClients
	TopicCheckIn
	TopicCrossSlot
	topics
)

func message(t Topic, msg []byte) []byte { return append([]byte{byte(t)}, msg...) }

// Handle sets who serves a topic. It is called before Start.
func (r *Replica) Handle(t Topic, fn func(msg []byte) []byte) { r.answers[t] = fn }

// Ask puts a question to a member. One that does not know the topic answers nothing.
func (r *Replica) Ask(ctx context.Context, memberID string, t Topic, msg []byte) ([]byte, error) {
	return r.Cluster.Ask(ctx, memberID, message(t, msg))
}

// AskOthers puts a question to the other members that seem alive, all at once, and returns the answers that it gets.
func (r *Replica) AskOthers(ctx context.Context, t Topic, msg []byte) [][]byte {
	status := r.Cluster.Status()
	answers := make([][]byte, len(status.Members))
	var asking sync.WaitGroup
	for i, m := range status.Members {
		if m.ID != status.ID && m.Alive {
			asking.Go(func() { answers[i], _ = r.Ask(ctx, m.ID, t, msg) }) // a failure leaves no answer
		}
	}
	asking.Wait()
	return slices.DeleteFunc(answers, func(answer []byte) bool { return len(answer) == 0 })
}

// Answer is how this node answers a message from Ask.
func (r *Replica) Answer(msg []byte) []byte {
	select {
	case <-r.started:
		if r.Cluster != nil && len(msg) > 0 && msg[0] < byte(topics) && r.answers[msg[0]] != nil {
			return r.answers[msg[0]](msg[1:])
		}
	default:
	}
	return nil
}

// Synced reports whether this node syncs its log.
func (r *Replica) Synced() bool { return !r.config.NoSync }

// progress answers with the applied index, then 1 if the log is synced.
func (r *Replica) progress([]byte) []byte {
	answer := binary.BigEndian.AppendUint64(nil, r.Cluster.Status().AppliedIndex)
	if r.Synced() {
		return append(answer, 1)
	}
	return append(answer, 0)
}

// CountCopies counts the other members that say they have applied the index, and
// those of them that have it synced to disk.
func (r *Replica) CountCopies(ctx context.Context, index uint64) (applied, synced int) {
	var have, haveSynced atomic.Int32
	var asking sync.WaitGroup
	status := r.Cluster.Status()
	for _, m := range status.Members {
		if m.ID == status.ID {
			continue
		}
		asking.Go(func() {
			answer, err := r.Ask(ctx, m.ID, topicProgress, nil)
			if err == nil && len(answer) >= 9 && binary.BigEndian.Uint64(answer) >= index {
				have.Add(1)
				haveSynced.Add(int32(answer[8]))
			}
		})
	}
	asking.Wait()
	return int(have.Load()), int(haveSynced.Load())
}
