package peer

import (
	"bufio"
	"bytes"
	"testing"
)

func FuzzFrame(f *testing.F) {
	f.Add([]byte{0, 0, 0, 2, byte(opReply), 'o', 'k'})
	f.Add([]byte{0, 0, 0, 2, byte(opRefusal), 'n', 'o'})
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, byte(opReply)})
	f.Fuzz(func(t *testing.T, data []byte) {
		c := &Conn{in: bufio.NewReader(bytes.NewReader(data))}
		body, err := c.readReply(maxGuestFrame)
		if err == nil &&
			(len(body) > maxGuestFrame || Op(data[4]) != opReply || !bytes.HasPrefix(data[frameHeader:], body)) {
			t.Errorf("%q was read as the reply %q", data, body)
		}
	})
}
