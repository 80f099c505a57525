package peer

import (
	"io"
	"time"
)

// Upload sends a request followed by a stream of any length, then waits up to
// timeout for the reply. The connection is not used again.
func (c *Conn) Upload(timeout time.Duration, op Op, request []byte, data io.Reader) ([]byte, error) {
	if err := c.beginStream(op, request); err != nil {
		return nil, err
	}
	if _, err := io.CopyBuffer(steady{c}, struct{ io.Reader }{data}, make([]byte, streamChunk)); err != nil {
		return nil, err
	}
	if err := c.tcp.SetDeadline(time.Now().Add(timeout)); err != nil {
		return nil, err
	}
	return c.readReply(MaxFrame)
}

// Download sends a request and returns what the handler writes to its Stream,
// which must mark its own end. The connection is not used again.
func (c *Conn) Download(op Op, request []byte) (io.Reader, error) {
	return steady{c}, c.beginStream(op, request)
}

func (c *Conn) beginStream(op Op, request []byte) error {
	c.net.mu.Lock()
	c.streaming = true
	c.net.mu.Unlock()
	err := c.Send(stallTimeout, op, request)
	c.broken = true
	return err
}

// EndStreams fails the uploads to a member that has started again, and the downloads from it.
//
// A machine that loses power closes no connection, and a caller that only waits sends nothing that could be refused.
// A stream is allowed a long wait, all through which the member would be back and yet not catch up.
func (n *Net) EndStreams(id string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.open {
		if c.streaming && c.peerID == id {
			_ = c.tcp.Close() // its owner meets the error
		}
	}
}

// steady reads and writes raw bytes for as long as they keep moving.
type steady struct{ c *Conn }

func (s steady) Write(p []byte) (int, error) {
	if err := s.c.tcp.SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return s.c.stream.Write(p)
}

func (s steady) Read(p []byte) (int, error) {
	if err := s.c.tcp.SetReadDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return s.c.in.Read(p)
}
