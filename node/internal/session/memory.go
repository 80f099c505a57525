package session

import (
	"strings"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/wire"
)

// What a session holds counts towards maxmemory-clients. The connection counts its
// own input and output. The rest is estimated, with these sizes beside the bytes
// that the client sent.
const (
	// argOverhead is an argument's slice header and framing.
	argOverhead = 32
	// queuedOverhead is a command's place in a transaction.
	queuedOverhead = 64
	// opOverhead is a command's place in a batch.
	opOverhead = 160
	// waitOverhead is a key's place among those that blocked clients wait for.
	waitOverhead = 320
)

// smallBatchBytes is part of every connection's fixed cost. Batches are counted in
// steps of it, so that most touch no counter that connections share.
const smallBatchBytes = 4 << 10

// newWriter returns a Writer whose memory is the connection's.
func (c *Session) newWriter() resp.Writer { return resp.Writer{Quota: c.conn.Out} }

// countBatch counts the batch as it stands, and reports whether the client may go on.
func (c *Session) countBatch() bool {
	b := &c.batch
	size := b.bytes + b.args*argOverhead + cap(b.ops)*opOverhead
	if b.request.Writes {
		size += b.bytes // the copy that goes into the log
	}
	return c.conn.Memory.Set(wire.Commands, size-size%smallBatchBytes)
}

// setName changes one of the names in the profile.
func (c *Session) setName(field *string, name []byte) {
	c.conn.Memory.Add(wire.State, len(name)-len(*field))
	c.edit(func() { *field = string(name) })
}

// clipForLog shortens a client's name or description for SLOWLOG or ACL LOG, whose
// entries outlive the connection and its account.
func clipForLog(text string) string {
	const keptBytes = 1024
	return strings.Clone(text[:min(len(text), keptBytes)])
}
