package importer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/redcon"

	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/fsm/resp"
)

const (
	// ackInterval is also how soon a WAIT on the source learns of a step.
	ackInterval = 100 * time.Millisecond
	// transactionBytes is the size past which a transaction is split over steps.
	transactionBytes = 8 << 20
	// readsAhead bounds what is taken from the link while a step is in flight.
	readsAhead = 64
)

// attach follows the source over one connection. It returns nil at the cut-over.
func (f *follower) attach() (err error) {
	server, err := f.locate()
	if err != nil {
		return err
	}
	if _, err := f.sourceOffset(); err != nil {
		return err
	}
	l, err := dial(f.target.ctx, server)
	if err != nil {
		return err
	}
	defer l.close()
	defer context.AfterFunc(f.halt, l.close)()
	stopWatching := f.watchSentinel(server, l)
	defer func() { err = stopWatching(err) }()
	if _, err := l.call("REPLCONF", "capa", "eof", "capa", "psync2"); err != nil {
		return err
	}
	request := []string{"PSYNC", "?", "-1"}
	if f.place.history != "" {
		request = []string{"PSYNC", f.place.history, strconv.FormatInt(f.place.offset+1, 10)}
	}
	reply, err := l.call(request...)
	if err != nil {
		return err
	}
	var start place
	newHistory, resuming := strings.CutPrefix(reply, "+CONTINUE")
	if _, err := fmt.Sscanf(reply, "+FULLRESYNC %s %d", &start.history, &start.offset); err != nil && !resuming {
		return fmt.Errorf("it answered PSYNC with %.80q", reply)
	}
	if !resuming && f.branch && f.occupied {
		return afresh("a master cannot go on from where the import was")
	}
	if err := f.takeLock(); err != nil {
		return err
	}
	if !f.attached {
		f.reportLeftBehind()
	}
	f.attached = true
	if resuming && !f.mayContinue(strings.TrimSpace(newHistory)) {
		f.reach(place{})
		return linkError{errors.New("some shards have had writes that the source's new master may lack")}
	}
	if resuming {
		f.target.report("resuming at offset %d", f.place.offset)
		if newHistory != "" {
			f.place.history = strings.TrimSpace(newHistory)
		}
	} else {
		f.applied.Store(-1)
	}
	defer every(ackInterval, func() { f.acknowledge(l) })()
	if !resuming {
		if err := f.loadSnapshot(l, start); err != nil {
			return err
		}
	}
	return f.applyWrites(l)
}

// mayContinue reports whether the source's word that place is in its history holds for every shard.
func (f *follower) mayContinue(history string) bool {
	isAhead := func(offset int64) bool { return offset > f.place.offset }
	return history == "" || history == f.place.history || !slices.ContainsFunc(f.ahead, isAhead)
}

// acknowledge also keeps the source from giving up on a long load.
func (f *follower) acknowledge(l *link) {
	// A link that has failed is noticed by its reader.
	if offset := f.applied.Load(); offset < 0 {
		_ = l.write([]byte("\n"))
	} else {
		_ = l.send("REPLCONF", "ACK", strconv.FormatInt(offset, 10))
	}
}

func (f *follower) loadSnapshot(l *link, start place) error {
	f.target.report("waiting for the source's snapshot")
	opening, err := l.line()
	if err != nil {
		return err
	}
	// A snapshot sent as it is made has no length, and ends with a mark.
	mark, marked := strings.CutPrefix(opening, "$EOF:")
	m := &meter{Reader: l.in}
	if !marked {
		mark = ""
		m.total, err = bulkLength(opening)
		if err != nil {
			return err
		}
	}
	// The meter reads ahead, so what follows the snapshot is in the new buffer.
	l.in = bufio.NewReaderSize(m, readBufferBytes)
	defer every(time.Second, func() { f.target.report("loading: %v", m) })()

	f.reach(place{})
	f.forgetAhead()
	f.Summary = Summary{}
	if f.occupied {
		f.target.addFlush()
	}
	f.occupied = true
	// No shard may keep a position that the others have left behind.
	if err := f.target.commit(positionLoading); err != nil {
		return err
	}
	header, err := rdb.ReadFile(l.in, &f.loader)
	if err != nil {
		return fmt.Errorf("its snapshot: %w", err)
	}
	closing := make([]byte, len(mark))
	if _, err := io.ReadFull(l.in, closing); err != nil {
		return err
	} else if string(closing) != mark {
		return errors.New("its snapshot does not end where it should")
	}
	f.Version, start.db = header.Version, header.LinkDB
	if err := f.target.commit(start.String()); err != nil {
		return err
	}
	f.reach(start)
	f.target.report("loaded %v; interrupt (Ctrl-C or SIGTERM) to cut over", &f.Summary)
	return nil
}

// arrival is some of the source's stream, or its end.
type arrival struct {
	commands []redcon.Command
	err      error
}

func receive(l *link, arrivals chan<- arrival, done <-chan struct{}) {
	for reader := redcon.NewReader(l.in); ; {
		commands, err := reader.ReadCommands()
		select {
		case arrivals <- arrival{commands, err}:
		case <-done:
			return
		}
		if err != nil {
			return
		}
	}
}

// applyWrites commits whatever has arrived, as one step if it fits, and repeats.
func (f *follower) applyWrites(l *link) error {
	arrivals, done := make(chan arrival, readsAhead), make(chan struct{})
	defer close(done)
	go receive(l, arrivals, done)
	// The source sends again whatever has not been committed.
	defer func() {
		for _, l := range f.target.lanes {
			l.gathering = step{}
		}
	}()

	s := stream{follower: f, read: f.place}
	cutOver, goal := f.cutOver, int64(math.MaxInt64)
	for f.place.offset < goal {
		var err error
		select {
		case <-cutOver:
			cutOver = nil
			goal, err = f.sourceOffset()
		case a := <-arrivals:
			err = a.err
			if err == nil {
				err = s.take(a.commands)
			}
			if err == nil && len(arrivals) == 0 && !s.inTransaction {
				err = s.commit()
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// stream is the part of the source's writes that has been read and not committed.
type stream struct {
	*follower
	read          place
	writes        int64
	inTransaction bool
}

func (s *stream) take(commands []redcon.Command) error {
	for _, c := range commands {
		for i, offset := range s.ahead {
			s.target.lanes[i].ahead = s.read.offset < offset
		}
		if err := s.translate(c.Args); err != nil {
			return fmt.Errorf("its %.40q at offset %d: %w", c.Args[0], s.read.offset, err)
		}
		s.read.offset += int64(len(c.Raw))
		if slices.ContainsFunc(s.target.lanes, s.mustCommit) {
			if err := s.commit(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *stream) mustCommit(l *lane) bool {
	return (l.full() && !s.inTransaction) || len(l.gathering.arena) >= transactionBytes
}

func (s *stream) commit() error {
	if s.read == s.place {
		return nil
	}
	if err := s.target.commit(s.read.String()); err != nil {
		return err
	}
	s.reach(s.read)
	s.Commands, s.writes = s.Commands+s.writes, 0
	return nil
}

func (s *stream) translate(args [][]byte) (err error) {
	name := lower(args[0])
	if s.branch {
		if admitted, err := s.admitFromMaster(name); !admitted {
			return err
		}
	}
	switch {
	case name == "ping" || name == "replconf":
	case name == "pfcount": // Redis passes it on because it caches the count in the value
	case name == "publish" && len(args) == 3 && string(args[1]) == helloChannel:
	case name == "multi" || name == "exec":
		s.inTransaction = name == "multi" // a step is atomic by itself, within its shard
	case name == "select" && len(args) == 2:
		s.read.db, err = strconv.Atoi(string(args[1]))
	case (name == "restore" || name == "restore-asking") && len(args) >= 4:
		s.writes++
		err = s.restore(args)
	default:
		s.writes++
		err = s.target.route(s.read.db, withHeldDeadline(args, clock(0)()))
	}
	return err
}

// restore goes through the payload, in which fields may have deadlines to hold.
func (s *stream) restore(args [][]byte) error {
	key := rdb.Key{DB: s.read.db, Name: args[1]}
	if string(args[2]) != "0" {
		absolute := slices.ContainsFunc(args[4:], func(option []byte) bool { return resp.Is(option, "absttl") })
		key.Deadline = unit{millis: 1, relative: !absolute}.deadline(args[2], clock(0)())
	}
	err := rdb.ReadPayload(args[3], func(piece *rdb.Value, first bool) error {
		s.put(&key, piece, first)
		return nil
	})
	if err != nil {
		return fmt.Errorf("key %.80q in database %d: %w", key.Name, key.DB, err)
	}
	return nil
}
