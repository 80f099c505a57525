package mirror

import (
	"bufio"
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/tidwall/redcon"

	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
)

const (
	// stepBytes is the size past which a round is split over several steps.
	stepBytes = 2 << 20
	// pingInterval is how soon an idle mirror notices that its target has gone.
	pingInterval = 250 * time.Millisecond
)

// step is commands that the target runs as one: a MULTI on Redis, or an IMPORT APPLY on Mayfly.
type step struct {
	encoded []byte
	// strings counts those that have been encoded for Mayfly.
	strings int
	// starts has the offset of each command for Redis, and db is the database that they leave selected.
	starts []int
	db     int
}

func (s *step) reset() {
	if cap(s.encoded) > 2*stepBytes {
		s.encoded = nil
	}
	*s = step{encoded: s.encoded[:0], starts: s.starts[:0]}
}

func decimal[T ~int | ~int64](n T) []byte { return strconv.AppendInt(nil, int64(n), 10) }

// add adds a command to the step.
func (t *target) add(db int, name string, args ...[]byte) {
	s := &t.step
	if t.mayfly {
		s.encoded = redcon.AppendBulkInt(redcon.AppendBulkInt(s.encoded, int64(db)), int64(1+len(args)))
		s.strings += 3 + len(args)
	} else {
		if len(s.starts) == 0 || db != s.db {
			s.starts, s.db = append(s.starts, len(s.encoded)), db
			s.encoded = appendCommand(s.encoded, "select", strconv.Itoa(db))
		}
		s.starts = append(s.starts, len(s.encoded))
		s.encoded = redcon.AppendArray(s.encoded, 1+len(args))
	}
	s.encoded = redcon.AppendBulkString(s.encoded, name)
	for _, arg := range args {
		s.encoded = redcon.AppendBulk(s.encoded, arg)
	}
}

// requireKey adds a command that changes nothing, and fails unless the key exists. An edit is no
// use if the target has let the key die, as it does when a renewal reaches it late.
func (t *target) requireKey(db int, name []byte) { t.add(db, "rename", name, name) }

// staging is the key under which a value is put together from its pieces.
func (t *target) staging() []byte { return []byte("mayfly-mirror:" + t.sourceID) }

// piece is a value, or a part of one.
type piece struct {
	db                               int
	name, deadline, payload, channel []byte
	first, last                      bool
}

// put adds the commands that store a piece. Readers see the old value until the last piece is in.
func (t *target) put(p piece) error {
	name, deadline := p.name, p.deadline
	if !p.first || !p.last {
		name = t.staging()
	}
	if !p.last || (!p.first && !t.mayfly) {
		deadline = []byte("0")
	}
	switch {
	case t.mayfly:
		args := [][]byte{[]byte("put"), name, deadline, p.payload}
		if !p.first {
			args = append(args, []byte("more"))
		}
		if p.last && p.channel != nil {
			args = append(args, []byte("channel"), p.channel)
		}
		t.add(p.db, "import", args...)
	case p.first:
		t.add(p.db, "restore", name, deadline, p.payload, []byte("replace"), []byte("absttl"))
	default:
		extend := func(v *rdb.Value, _ bool) error { return t.extend(p.db, name, v) }
		if err := rdb.ReadPayload(p.payload, extend); err != nil {
			return finalf("key %.80q in database %d: %w", p.name, p.db, err)
		}
	}
	if p.last && !p.first {
		t.add(p.db, "rename", name, p.name)
		if !bytes.Equal(deadline, p.deadline) {
			t.add(p.db, "pexpireat", p.name, p.deadline)
		}
	}
	return nil
}

// extend adds a piece to a value on Redis, with ordinary commands.
func (t *target) extend(db int, name []byte, v *rdb.Value) error {
	args := [][]byte{name}
	for e := range v.Elements {
		switch v.Type {
		case keyspace.String:
			t.add(db, "append", name, e.Data)
		case keyspace.ZSet:
			args = append(args, resp.AppendFloat(nil, e.Score), e.Data)
		case keyspace.Hash:
			args = append(args, e.Data, e.Value)
		case keyspace.List, keyspace.Set:
			args = append(args, e.Data)
		default:
			return fmt.Errorf("a %v cannot be sent to Redis in pieces", v.Type)
		}
	}
	if len(args) > 1 {
		commands := [...]string{
			keyspace.List: "rpush", keyspace.Set: "sadd", keyspace.ZSet: "zadd", keyspace.Hash: "hset",
		}
		t.add(db, commands[v.Type], args...)
	}
	for e := range v.Elements {
		if e.Deadline != 0 {
			t.add(db, "hpexpireat", name, decimal(e.Deadline), []byte("fields"), []byte("1"), e.Data)
		}
	}
	return nil
}

// commit runs the step. After an error, any part of it may have run.
func (t *target) commit() (err error) {
	defer t.step.reset()
	switch idle := len(t.step.encoded) == 0; {
	case idle && time.Since(t.heard) < pingInterval:
		return nil
	case idle:
		_, err = t.link.call("ping")
	case t.mayfly:
		err = t.applyToMayfly()
	default:
		err = t.applyToRedis()
	}
	if err != nil {
		return t.failed(err)
	}
	t.heard = time.Now()
	return nil
}

func (t *target) applyToMayfly() error {
	t.steps++
	words := []string{"import", "apply", t.importName(), t.token, strconv.Itoa(t.steps), t.run}
	header := redcon.AppendArray(nil, len(words)+t.step.strings)
	for _, word := range words {
		header = redcon.AppendBulkString(header, word)
	}
	if err := t.link.write(header); err != nil {
		return err
	}
	if err := t.link.write(t.step.encoded); err != nil {
		return err
	}
	_, err := t.link.read()
	return err
}

func (t *target) applyToRedis() error {
	s := &t.step
	// If MULTI were refused, the commands would run one by one, which does no harm.
	if err := t.link.write(appendCommand(nil, "multi")); err != nil {
		return err
	}
	s.encoded = appendCommand(s.encoded, "exec")
	if err := t.link.write(s.encoded); err != nil {
		return err
	}
	if _, err := t.link.read(); err != nil {
		return err
	}
	for i := range s.starts {
		if queued, err := t.link.read(); queued.refused {
			return s.blame(i, queued)
		} else if err != nil {
			return err
		}
	}
	results, err := t.link.read()
	for i, result := range results.items {
		if result.refused && i < len(s.starts) {
			return s.blame(i, result)
		}
	}
	return err
}

// blame adds to Redis's error the command that caused it.
func (s *step) blame(i int, r reply) error {
	in := parser{Reader: bufio.NewReader(bytes.NewReader(s.encoded[s.starts[i]:]))}
	command, _ := in.reply(0) // add wrote it
	words := texts(command.items)
	cause := fmt.Sprintf("%s (in %.80q)", r.text, words[:min(len(words), 2)])
	if string(words[0]) == "restore" && rdb.HoldsModule(words[3]) && !refusal(cause).passing() {
		cause += "; it is a JSON document or a Bloom filter, which --skip-modules would leave out"
	}
	return refusal(cause)
}
