package traffic

import (
	"bytes"
	"slices"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/session"
)

// keysOf returns the keys that a command has read or written.
func keysOf(c session.Sample) (keys [][]byte) {
	if c.Reply.In != nil {
		c.Row.Keys.Each(c.Args, func(key []byte) { keys = append(keys, key) })
	}
	return keys
}

// useOf returns the load of one command with so many keys. A script that may write counts as a write.
func useOf(c session.Sample, keys int) Use {
	use := Use{Calls: 1, BytesIn: float64(requestBytes(c.Args)), BytesOut: float64(c.Reply.To - c.Reply.From)}
	if c.Row.Replicated() {
		use.Writes = float64(keys)
	} else {
		use.Reads = float64(keys)
	}
	return use
}

// requestBytes is the size of a command in the protocol.
func requestBytes(args [][]byte) int {
	header := func(n int) int {
		size := len("$0\r\n")
		for ; n >= 10; n /= 10 {
			size++
		}
		return size
	}
	size := header(len(args))
	for _, arg := range args {
		size += header(len(arg)) + len(arg) + len("\r\n")
	}
	return size
}

// nothing holds the replies that mean a miss.
var nothing = []string{"$-1", "*-1", "_", "*0", "%0", "~0"}

// misses returns whether a command missed its ith key, and is asked with rising i. It judges by the reply, which is
// what the application sees, and is at hand wherever the key is stored.
func misses(c session.Sample, keys int) func(i int) bool {
	if keys == 0 || c.Row.Replicated() {
		return func(int) bool { return false }
	}
	reply := c.Reply
	first := nextLine(&reply)
	if c.Row.Name != "mget" {
		missed := slices.Contains(nothing, string(first)) || (c.Row.Name == "exists" && string(first) == ":0")
		return func(int) bool { return missed }
	}
	next := 0
	return func(i int) (missed bool) {
		for ; next <= i; next++ {
			line := nextLine(&reply)
			missed = slices.Contains(nothing, string(line))
			if size, ok := resp.ParseInt(bytes.TrimPrefix(line, []byte("$"))); ok && !missed {
				reply.From += int(size) + len("\r\n")
			}
		}
		return missed
	}
}

// nextLine takes a short line from the start of a reply. A client that is being cut off may have no reply left.
func nextLine(reply *session.Span) []byte {
	const longest = 24
	if reply.From >= reply.To || reply.To > reply.In.Len() || reply.In.Discard {
		return nil
	}
	line, _, _ := bytes.Cut(reply.In.Bytes(reply.From, min(reply.To, reply.From+longest)), []byte("\r\n"))
	reply.From += len(line) + len("\r\n")
	return line
}
