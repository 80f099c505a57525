package mirror

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// answerPatience is how long a node may take to begin a round, before another is tried.
	answerPatience = 5 * time.Second
	// framePatience is how long it may be silent inside one.
	framePatience = time.Minute
)

// sourceError is a failure to hear from the cluster.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// finalError is a failure that no further attempt can get past.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

func finalf(format string, args ...any) error { return finalError{fmt.Errorf(format, args...)} }

// source is a shard of the cluster being mirrored, through one node at a time.
type source struct {
	nodes   []*redis.Options
	current int
	// link is nil between a failure and the next connect.
	link      *link
	clusterID string
}

func (s *source) addr() string { return s.nodes[s.current].Addr }

// connect tries each node once.
func (s *source) connect() error {
	var failures []error
	for i := 0; s.link == nil && i < len(s.nodes); i++ {
		if err := s.dial(); err != nil {
			failures = append(failures, fmt.Errorf("connect to %s: %w", s.addr(), err))
			s.next()
		}
	}
	if s.link == nil {
		return sourceError{errors.Join(failures...)}
	}
	return nil
}

func (s *source) dial() (err error) {
	s.link, err = dial(s.nodes[s.current])
	if err != nil {
		return err
	}
	info, err := s.link.info()
	switch id := info["raft_cluster_id"]; {
	case err != nil:
		return err
	case info["mayfly_version"] == "":
		return finalf("it is not a Mayfly node")
	case id == "":
		return errors.New("it is not yet in a cluster")
	case s.clusterID != "" && id != s.clusterID:
		// To follow an empty replacement would wipe the copy, just when it is needed.
		return finalf("it now belongs to another cluster, so the target is left as it is")
	default:
		s.clusterID = id
		return nil
	}
}

func (s *source) close() {
	if s.link != nil {
		s.link.close()
		s.link = nil
	}
}

// next turns to another node.
func (s *source) next() {
	s.close()
	s.current = (s.current + 1) % len(s.nodes)
}

// failed gives up on the node, and returns the error as the mirror reports it.
func (s *source) failed(err error) error {
	err = fmt.Errorf("read from %s: %w", s.addr(), err)
	s.next()
	if r, refused := errors.AsType[refusal](err); refused && !r.passing() {
		return finalError{err}
	}
	return sourceError{err}
}

// ask begins a round, and returns its first frame.
func (s *source) ask(after uint64, options string, wanted []waiting) (frame, error) {
	args := append(make([]string, 0, 4+2*len(wanted)), "mirror", "read", strconv.FormatUint(after, 10), options)
	for _, w := range wanted {
		args = append(args, strconv.Itoa(w.db()), w.name())
	}
	s.link.patience = answerPatience
	if err := s.link.write(appendCommand(nil, args...)); err != nil {
		return frame{}, s.failed(err)
	}
	first, err := s.frame()
	if err == nil {
		s.link.patience = framePatience
	}
	return first, err
}

// frame is one part of a round.
type frame struct {
	name string
	args []reply
}

// frameArgs has the least arguments of each frame.
var frameArgs = map[string]int{
	"lost": 1, "begin": 4, "slots": 3, "flush": 1, "swap": 2, "functions": 1, "feed": 2,
	"name": 2, "edit": 2, "do": 2, "value": 6, "gone": 2, "end": 0,
}

func (f frame) db() int { return int(f.args[0].number()) }

func (f frame) key() key { return keyOf(f.db(), f.args[1].text) }

func texts(replies []reply) [][]byte {
	all := make([][]byte, len(replies))
	for i := range replies {
		all[i] = replies[i].text
	}
	return all
}

func (s *source) frame() (frame, error) {
	r, err := s.link.read()
	if err != nil {
		return frame{}, s.failed(err)
	}
	if len(r.items) > 0 {
		f := frame{string(r.items[0].text), r.items[1:]}
		if least, known := frameArgs[f.name]; known && len(f.args) >= least {
			return f, nil
		}
	}
	return frame{}, finalf("%s sent what this mirror cannot read: use the same release as the nodes", s.addr())
}

// lacking returns those of the keys that the cluster does not have.
func (s *source) lacking(db int, keys []reply) (absent []reply, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	var request []byte
	for _, k := range keys {
		request = appendCommand(request, "exists", string(k.text))
	}
	err = s.link.use(db)
	if err == nil {
		err = s.link.write(request)
	}
	for i := 0; i < len(keys) && err == nil; i++ {
		var exists reply
		exists, err = s.link.read()
		if !exists.flag() {
			absent = append(absent, keys[i])
		}
	}
	if err != nil {
		return nil, s.failed(err)
	}
	return absent, nil
}
