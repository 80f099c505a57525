package wire

import (
	"bytes"

	"github.com/mayfly/mayfly/fsm/resp"
)

// Limits bound a connection's input.
type Limits struct {
	// CommandBytes is the longest argument. A whole command may be longer by
	// one inline line, to leave room for a name and a key.
	CommandBytes int
	// BufferBytes is how much may be read ahead while a command waits.
	BufferBytes int
	// Unauthenticated applies Redis's tight limits for a client that has not
	// yet given the password.
	Unauthenticated bool
	// Keeping says that the handler will keep any number of commands. Each then has its memory to itself, so
	// that it keeps nothing alive that the handler does not count.
	Keeping bool
}

func (l Limits) readAhead() int {
	if l.Unauthenticated {
		return min(l.BufferBytes, maxLineBytes)
	}
	return l.BufferBytes
}

const (
	maxLineBytes       = 64 << 10
	maxArgsBeforeAuth  = 10
	maxBytesBeforeAuth = 16 << 10
	smallestArgBytes   = len("$0\r\n\r\n")
	protocolError      = "ERR Protocol error: "
	errCount           = resp.Error(protocolError + "invalid multibulk length")
	errLength          = resp.Error(protocolError + "invalid bulk length")
)

// framer finds where a command ends. It keeps its place between calls, so input
// that arrives in many pieces is still scanned once.
type framer struct {
	pos       int // bytes of the command that have been checked
	remaining int // arguments still to come, once the header is read
	needs     int // where in the command the argument that is arriving will end, or zero
}

// next returns the length of the command at the front of b, or zero if it is
// not whole yet. Between calls b may grow but must start at the same place.
func (f *framer) next(b []byte, limits *Limits) (int, error) {
	if len(b) == 0 {
		return 0, nil
	}
	if b[0] != '*' {
		return f.line(b)
	}
	if f.pos == 0 {
		count, size, ok := header(b)
		switch {
		case size == 0:
			return 0, tooLong(len(b), "mbulk count string")
		case !ok || count > int64(limits.CommandBytes/smallestArgBytes):
			return 0, errCount
		case count > maxArgsBeforeAuth && limits.Unauthenticated:
			return 0, resp.Error(protocolError + "unauthenticated multibulk length")
		}
		f.pos, f.remaining = size, int(max(count, 0))
	}
	for ; f.remaining > 0; f.remaining-- {
		size, err := f.argument(b[f.pos:], limits)
		if size == 0 {
			return 0, err
		}
		f.pos += size
	}
	size := f.pos
	f.pos = 0
	return size, nil
}

func (f *framer) argument(b []byte, limits *Limits) (int, error) {
	if len(b) == 0 {
		return 0, nil
	}
	if b[0] != '$' {
		return 0, resp.Error(protocolError + "expected '$', got '" + string(b[:1]) + "'")
	}
	length, size, ok := header(b)
	switch {
	case size == 0:
		return 0, tooLong(len(b), "bulk count string")
	case !ok || length < 0 || length > int64(min(limits.CommandBytes, limits.CommandBytes+maxLineBytes-f.pos)):
		return 0, errLength
	case length > maxBytesBeforeAuth && limits.Unauthenticated:
		return 0, resp.Error(protocolError + "unauthenticated bulk length")
	}
	end := size + int(length) + 2
	if len(b) < end {
		f.needs = f.pos + end
		return 0, nil
	}
	f.needs = 0
	if b[end-2] != '\r' || b[end-1] != '\n' {
		return 0, errLength
	}
	return end, nil
}

func (f *framer) line(b []byte) (int, error) {
	i := bytes.IndexByte(b[f.pos:], '\n')
	if i < 0 {
		f.pos = len(b)
		return 0, tooLong(len(b), "inline request")
	}
	size := f.pos + i + 1
	if err := tooLong(size-2, "inline request"); err != nil {
		return 0, err
	}
	f.pos = 0
	return size, nil
}

func tooLong(n int, what string) error {
	if n > maxLineBytes {
		return resp.Error(protocolError + "too big " + what)
	}
	return nil
}

// header reads a line such as *3 or $5. Its size is zero if it is not whole.
func header(b []byte) (n int64, size int, ok bool) {
	if len(b) >= 4 && b[2] == '\r' && b[3] == '\n' {
		return int64(b[1] - '0'), 4, b[1]-'0' < 10
	}
	end := bytes.IndexByte(b, '\r')
	if end < 0 || end+1 == len(b) {
		return 0, 0, false
	}
	n, ok = resp.ParseInt(b[1:end])
	return n, end + 2, ok && b[end+1] == '\n'
}

// split returns the arguments of a command that the framer has passed. Those of
// an array point into it.
func split(command []byte) ([][]byte, error) {
	if command[0] != '*' {
		words, ok := resp.SplitLine(command)
		if !ok {
			return nil, resp.Error(protocolError + "unbalanced quotes in request")
		}
		return words, nil
	}
	count, pos, _ := header(command)
	args := make([][]byte, max(count, 0))
	for i := range args {
		length, size, _ := header(command[pos:])
		end := pos + size + int(length)
		args[i], pos = command[pos+size:end:end], end+2
	}
	return args, nil
}
