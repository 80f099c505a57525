package once

import "github.com/mayfly/mayfly/fsm/resp"

// capture takes the reply of one command in place of the client's writer.
//
// That writer cannot be used. Only the origin has one, and it drops everything once its client is
// over a limit of that node's, whereas a kept reply is replicated state. So every node builds the
// reply here, unconditionally up to the length that can be kept. What comes after that no longer
// matters to the state: the origin charges it to its client, and the other nodes drop it.
type capture struct {
	resp.Writer
	// keepable is the length up to which memory is never refused.
	keepable int
	client   *resp.Writer
	// charged is what the client's quota has granted.
	charged int
}

func (c *capture) begin(keepable int, client *resp.Writer) {
	c.keepable, c.client, c.Quota = keepable, client, c
}

// Reserve implements resp.Quota.
func (c *capture) Reserve(n int) bool {
	switch {
	case c.Len() <= c.keepable:
		return true
	case c.client.Discard:
		return false
	case c.client.Quota == nil:
		return true
	case !c.client.Quota.Reserve(n):
		return false
	}
	c.charged += n
	return true
}

// Release implements resp.Quota.
func (c *capture) Release(n int) {
	n = min(n, c.charged)
	if n > 0 {
		c.charged -= n
		c.client.Quota.Release(n)
	}
}

// whole returns the reply, unless it has been too long to keep. One that an error has since
// replaced counts too, because the nodes that had dropped it by then have lost the error as well.
func (c *capture) whole() (reply []byte, ok bool) {
	if max(c.Len(), c.Peak) > c.keepable {
		return nil, false
	}
	return c.Bytes(0, c.Len()), true
}

// handOver moves the reply to the client's writer, and leaves the capture empty.
func (c *capture) handOver() {
	switch {
	case c.Discard:
		c.client.Error(string(errNotKept)) // if there is a client, it is being cut off
		c.Writer = resp.Writer{}
	case c.Len() > len(c.Buf) || c.charged > 0:
		c.Drain(func(chunk []byte) {
			c.client.Move(&resp.Writer{Buf: chunk}, 0, len(chunk))
			resp.Recycle(chunk)
		})
	default:
		c.client.Move(&c.Writer, 0, c.Len())
		c.Truncate(0)
	}
	c.Peak, c.client = 0, nil
}
