package fsm

import (
	"encoding/binary"

	"github.com/mayfly/mayfly/fsm/internal/meta/shards"
	"github.com/mayfly/mayfly/fsm/resp"
)

// routedVersion starts a payload that a node of another shard has sent, from level 2. There follow that node's ID,
// its boot, a sequence number, and ordinary payloads, each with its length first.
const routedVersion = 2

// Routed is the writes that one node sends another shard together. The shard applies them at most once, whichever of
// its members propose them, and never after a later batch from that node.
type Routed struct {
	From     Origin
	Seq      uint64
	Payloads [][]byte
}

// Relay says where the replies of a routed batch go. It is called under the state's lock, if the batch is applied.
type Relay interface {
	// Parts returns one for each payload, with all but Payload filled in.
	Parts(batch *Routed) []Part
}

// AppendRouted encodes a batch for the log.
func AppendRouted(dst []byte, batch *Routed) []byte {
	dst = append(binary.AppendUvarint(append(dst, routedVersion), uint64(len(batch.From.ID))), batch.From.ID...)
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, batch.From.Boot), batch.Seq)
	for _, payload := range batch.Payloads {
		dst = resp.Append(binary.AppendUvarint(dst, uint64(len(payload))), payload)
	}
	return dst
}

func isRouted(payload []byte) bool { return len(payload) > 0 && payload[0] == routedVersion }

// DecodeRouted reads what AppendRouted wrote. The payloads point into it.
func DecodeRouted(encoded []byte) (batch Routed, err error) {
	if !isRouted(encoded) {
		return batch, errPayload
	}
	id, rest := cutField(encoded[1:])
	batch.From.ID = string(id)
	for _, number := range []*uint64{&batch.From.Boot, &batch.Seq} {
		var n int
		*number, n = binary.Uvarint(rest)
		if n <= 0 {
			return batch, errPayload
		}
		rest = rest[n:]
	}
	for len(rest) > 0 {
		var payload []byte
		payload, rest = cutField(rest)
		if payload == nil || isRouted(payload) {
			return batch, errPayload
		}
		batch.Payloads = append(batch.Payloads, payload)
	}
	return batch, nil
}

// applyRouted applies each payload of a batch as a part of its own.
func (m *Machine) applyRouted(e *Entry, outer *Part, number int) error {
	batch, err := DecodeRouted(outer.Payload)
	if err != nil || !shards.Fresh(m.state, batch.From, batch.Seq) {
		return err
	}
	parts := make([]Part, len(batch.Payloads))
	if outer.Relay != nil {
		parts = outer.Relay.Parts(&batch)
	}
	for i, payload := range batch.Payloads {
		parts[i].Payload = payload
		if err := m.applyPart(e, &parts[i], number+(i+1)*len(e.Parts)); err != nil {
			return err
		}
	}
	return nil
}
