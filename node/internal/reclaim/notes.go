package reclaim

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"github.com/mayfly/mayfly/expire"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/wait"
)

// A message to the leader is a version byte and then notes. A note is a byte
// for its kind, a byte for the database, a number, the length of a key, and the
// key. Numbers are unsigned varints. Notes are advice: the leader checks them,
// and losing one costs only memory or a worse choice of victim.
const messageVersion = 1

type noteKind byte

const (
	// noteDead: a read has met this dead key.
	noteDead noteKind = iota
	// noteUsed: the key has just been read. The number is the uses to count.
	noteUsed
	// noteHint: the number is the sender's whole hint for the key.
	noteHint
	// noteHintsSent: the member named by the key has sent all its hints to the
	// leader of the term with this number.
	noteHintsSent
)

type note struct {
	kind   noteKind
	db     int
	number uint64
	key    []byte
}

const (
	// messageBytes ends a message, and so bounds the leader's work on one.
	messageBytes = 64 << 10
	// outboxBytes bounds the notes that wait to be sent.
	outboxBytes = 8 << 20
	// sendPause lets notes gather between messages.
	sendPause = 2 * time.Millisecond
)

var errMessage = errors.New("malformed note")

func (n note) appendTo(msg []byte) []byte {
	if len(msg) == 0 {
		msg = append(msg, messageVersion)
	}
	msg = binary.AppendUvarint(append(msg, byte(n.kind), byte(n.db)), n.number)
	return append(binary.AppendUvarint(msg, uint64(len(n.key))), n.key...)
}

func eachNote(msg []byte, fn func(note)) error {
	if len(msg) == 0 || msg[0] != messageVersion {
		return errors.New("unknown format version")
	}
	for msg = msg[1:]; len(msg) > 0; {
		if len(msg) < 2 {
			return errMessage
		}
		n := note{kind: noteKind(msg[0]), db: int(msg[1])}
		var width int
		n.number, width = binary.Uvarint(msg[2:])
		if width <= 0 {
			return errMessage
		}
		msg = msg[2+width:]
		size, width := binary.Uvarint(msg)
		if width <= 0 || size > uint64(len(msg)-width) {
			return errMessage
		}
		n.key, msg = msg[width:][:size], msg[width:][size:]
		fn(n)
	}
	return nil
}

// outbox gathers a follower's notes, so that a read never waits for the network.
type outbox struct {
	filled wait.Signal

	mu       sync.Mutex
	messages [][]byte
	bytes    int
}

func (o *outbox) add(n note) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.bytes >= outboxBytes {
		return
	}
	if len(o.messages) == 0 || len(o.messages[len(o.messages)-1]) >= messageBytes {
		o.messages = append(o.messages, nil)
		o.filled.Raise()
	}
	last := &o.messages[len(o.messages)-1]
	o.bytes -= len(*last)
	*last = n.appendTo(*last)
	o.bytes += len(*last)
}

func (o *outbox) take() [][]byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	messages := o.messages
	o.messages, o.bytes = nil, 0
	return messages
}

func (r *Reclaimer) send(ctx context.Context, tell func([]byte)) {
	for r.outbox.filled.Wait(ctx) {
		for _, msg := range r.outbox.take() {
			tell(msg)
		}
		wait.Pause(ctx, sendPause, nil)
	}
}

// Receive takes a message that another node's reclaimer has told the leader. Hints
// are kept even before Lead is called, since followers may learn of the
// election first.
func (r *Reclaimer) Receive(msg []byte) {
	meter, t := r.meter(r.settings()), r.term.Load()
	r.machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
		err := eachNote(msg, func(n note) {
			switch n.kind {
			case noteDead:
				if t != nil {
					t.reported.add(n.db, n.key)
				}
			case noteUsed:
				keys.DB(n.db).UpdateHint(n.key, func(old uint32) uint32 {
					next, _ := meter.Touch(expire.Hint(old), int(n.number))
					return uint32(next)
				})
			case noteHint:
				keys.DB(n.db).UpdateHint(n.key, func(old uint32) uint32 {
					return uint32(meter.Merge(expire.Hint(old), expire.Hint(n.number)))
				})
			case noteHintsSent:
				r.hintSenders.mark(string(n.key), n.number)
				if t != nil {
					t.wakeEvictor.Raise()
				}
			}
		})
		if err != nil {
			r.log.Debug("message from a peer dropped", "error", err)
		}
	})
}
