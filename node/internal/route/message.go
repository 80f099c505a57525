package route

import (
	"encoding/binary"
	"errors"

	"github.com/mayfly/mayfly/fsm/resp"
)

// A request starts with its kind, the family of the cluster and the name of the shard that it is for, since an address
// may pass from one node to another. An answer starts with its status. Builds of different ages talk to each other, so
// the numbers are fixed.
type kind uint64

const (
	// askProbe and askSurvey are answered with a Report.
	askProbe kind = iota + 1
	askSurvey
	// askTopic has a message for the replica.
	askTopic
	// The rest go on with the ID of a link, which askOpen begins.
	askOpen
	askPrefixes
	askPoll
	askRead
	askWrite
)

type status uint64

const (
	statusDone status = iota + 1
	// statusRefused: the request has had no effect, for a reason that follows. The link is of no further use.
	statusRefused
	// statusDown: it has had no effect, for want of a quorum.
	statusDown
	// statusUnknown: the writes may yet be applied.
	statusUnknown
	// statusLost: they have been applied, and this member does not have the replies.
	statusLost
	// statusNoRoom: they have not, since eviction has not made room in time.
	statusNoRoom
)

// fields builds a message of unsigned varints and counted strings.
type fields []byte

func (f fields) uint(n uint64) fields { return binary.AppendUvarint(f, n) }

func (f fields) int(n int) fields { return f.uint(uint64(n)) }

func (f fields) bytes(b []byte) fields { return resp.Append(f.int(len(b)), b) }

func (f fields) string(s string) fields { return append(f.int(len(s)), s...) }

func (f fields) bool(b bool) fields {
	if b {
		return f.uint(1)
	}
	return f.uint(0)
}

func (f fields) strings(all []string) fields {
	f = f.int(len(all))
	for _, s := range all {
		f = f.string(s)
	}
	return f
}

func answerWith(s status) fields { return fields(nil).uint(uint64(s)) }

var errMalformed = errors.New("a message between shards is malformed")

// reader takes fields apart. After a failure it gives zeros, and err says so.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) uint() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.rest, r.err = nil, errMalformed
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) int() int { return int(r.uint() % (1 << 62)) }

// count reads the length of something that follows, and so cannot be longer than the rest.
func (r *reader) count() int {
	n := r.uint()
	if n > uint64(len(r.rest)) {
		r.rest, r.err = nil, errMalformed
		return 0
	}
	return int(n)
}

// bytes points into the message.
func (r *reader) bytes() []byte {
	n := r.count()
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) string() string { return string(r.bytes()) }

func (r *reader) bool() bool { return r.uint() != 0 }

func (r *reader) strings() (all []string) {
	for range r.count() {
		all = append(all, r.string())
	}
	return all
}
