package shards

import (
	"sync"
	"sync/atomic"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/shard"
)

// One entry takes at most forwardRecords, and ends with the record that passes forwardBytes.
const (
	forwardRecords = 2048
	forwardBytes   = 256 << 10
)

// forward sends the front of each outbox to its stream's shard. A record that is sent twice is taken once.
func (l *leader) forward() (more bool) {
	var sent atomic.Bool
	var sending sync.WaitGroup
	for _, box := range l.router.Machine.Outboxes() {
		n, size := 0, 0
		for ; n < min(len(box.Records), forwardRecords) && size < forwardBytes; n++ {
			size += len(box.Records[n])
		}
		box.Records = box.Records[:n]
		sending.Go(func() {
			err := l.router.SendToSlot(shard.Slot(box.Stream), box.TakeOp(l.standing().Group), 0)
			if err == nil && l.term.ProposeShared(fsm.AppendPayload(nil, box.SentOp())) == nil {
				sent.Store(true)
			}
		})
	}
	sending.Wait()
	return sent.Load()
}
