package journal

import (
	"bufio"
	"io"
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/data/dump"
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace"
)

// A round is sent as frames. Each is an array of bulk strings, as a command is, and the first
// string says what it is. docs/design/mirror.md lists them.

func appendHeader(dst []byte, mark byte, n int) []byte {
	return append(strconv.AppendInt(append(dst, mark), int64(n), 10), "\r\n"...)
}

func appendFrame(dst []byte, name string, args ...[]byte) []byte {
	dst = appendHeader(dst, '*', 1+len(args))
	dst = append(append(appendHeader(dst, '$', len(name)), name...), "\r\n"...)
	for _, arg := range args {
		dst = append(append(appendHeader(dst, '$', len(arg)), arg...), "\r\n"...)
	}
	return dst
}

// sender keeps the first error, as its writer does.
type sender struct {
	out   *bufio.Writer
	frame []byte
	err   error
}

func (s *sender) raw(p []byte) { _, s.err = s.out.Write(p) }

func (s *sender) send(name string, args ...[]byte) {
	s.frame = appendFrame(s.frame[:0], name, args...)
	s.raw(s.frame)
}

func flag(set bool) []byte {
	if set {
		return []byte("1")
	}
	return []byte("0")
}

// Send writes a round that has been captured. It needs no lock.
func (r *Round) Send(w io.Writer) error {
	s := &sender{out: bufio.NewWriterSize(w, 32<<10)}
	reached := strconv.AppendUint(nil, r.reached, 10)
	if r.lost {
		s.send("lost", reached)
		return s.out.Flush()
	}
	s.send("begin", reached, flag(r.complete), flag(r.written), decimal(r.served))
	if own := r.standing; !own.Whole() || !r.gained.Empty() {
		s.send("slots", []byte(own.Claim.Served.String()), []byte(own.Databases.String()), []byte(r.gained.String()))
	}
	s.raw(r.shuffles)
	if r.Definitions {
		s.send("functions", rdb.AppendFunctions(nil, r.libraries))
		for db, feeds := range r.feeds {
			for _, args := range feeds {
				s.send("feed", append([][]byte{decimal(db)}, args...)...)
			}
		}
	}
	for db := range r.keys {
		for _, key := range r.keys[db].list {
			if r.standing.Serves(db, key.name) {
				s.sendChange(db, key)
			}
		}
	}
	for i := 0; i < len(r.values) && s.err == nil; i++ {
		r.sendValue(s, &r.values[i])
	}
	s.send("end")
	return s.out.Flush()
}

func (s *sender) sendChange(db int, key *changedKey) {
	switch {
	case key.captured:
	case key.whole:
		s.send("name", decimal(db), key.name)
	default:
		s.send("edit", decimal(db), key.name)
		for _, frames := range key.edits {
			s.raw(frames)
		}
	}
}

func (r *Round) sendValue(s *sender, v *value) {
	db, e := decimal(v.DB), v.entry
	if e.Size(nil) > roundValueBytes {
		s.err = s.out.Flush() // the mirror need not wait in silence while this is encoded
	}
	// Redis cannot put a stream or a Bloom filter together from pieces.
	whole := r.WholeStreams && (e.Type == keyspace.Stream || e.Type == keyspace.Bloom)
	o := dump.PayloadOptions{Now: r.now, Whole: whole, NoActiveTimes: r.NoActiveTimes}
	alive := dump.Payloads(e, o, func(payload []byte, first, last bool) bool {
		args := [][]byte{db, v.Name, decimal(e.Deadline), flag(first), flag(last), payload}
		if e.Channel != nil {
			args = append(args, e.Channel)
		}
		s.send("value", args...)
		return s.err == nil
	})
	if !alive {
		s.send("gone", db, v.Name)
	}
}
