package fsm_test

import (
	"bufio"
	"bytes"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
)

// epoch is where the fake clock starts.
const epoch keyspace.Millis = 1_800_000_000_000

// table resolves commands as a node does before it routes them.
var table = func() (t command.Table[struct{}]) {
	for _, spec := range fsm.Commands() {
		t.Add(spec, struct{}{})
	}
	return t
}()

// rig is a machine with a fake clock, and the least that a node would put
// around it. It is the machine's observer and its only client.
type rig struct {
	// waiting is what the last command that blocked waits for.
	waiting fsm.Wait

	fsm.Unobserved
	t       testing.TB
	machine *fsm.Machine
	now     keyspace.Millis
	// events and hidden gather what the machine reports.
	events []string
	hidden []fsm.Op
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, now: epoch}
	r.machine = fsm.New(fsm.Options{Observer: r})
	return r
}

func (r *rig) Listening() bool { return true }

func (r *rig) Publish(channel, message []byte, _ bool) int {
	r.events = append(r.events, fsmtest.Event(string(channel), string(message)))
	return 1
}

func (r *rig) Hidden(db int, key []byte) {
	r.hidden = append(r.hidden, fsm.ExpireOp(db, [][]byte{bytes.Clone(key)}))
}

func (r *rig) Started()                  {}
func (r *rig) Finished(int, fsm.Outcome) {}
func (r *rig) KeyRead(int, []byte)       {}
func (r *rig) Block(_ int, w fsm.Wait)   { r.waiting = w }

func op(args ...string) fsm.Op {
	var o fsm.Op
	for _, arg := range args {
		o.Args = append(o.Args, []byte(arg))
	}
	return o
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// apply commits one entry, stamped now, and returns the replies.
func (r *rig) apply(ops ...fsm.Op) []byte {
	r.t.Helper()
	var out resp.Writer
	part := fsm.Part{Payload: fsm.AppendPayload(nil, ops...), Client: r, Out: &out}
	r.check(r.machine.Apply(&fsm.Entry{Level: level.Newest, Time: r.now, Seed: uint64(r.now), Parts: []fsm.Part{part}}))
	return out.Buf
}

// read runs commands outside the log.
func (r *rig) read(linearizable bool, ops ...fsm.Op) (replies []byte, answered int, stop fsm.ReadStop) {
	r.t.Helper()
	var out resp.Writer
	answered, stop, err := r.machine.Read(&fsm.Query{
		Ops: ops, Now: r.now, Linearizable: linearizable, Client: r, Out: &out,
	})
	r.check(err)
	return out.Buf, answered, stop
}

// run routes a command as a node does, and returns its one reply.
func (r *rig) run(o fsm.Op) fsmtest.Reply {
	r.t.Helper()
	row, err := table.Resolve(o.Args)
	if err != nil {
		return fsmtest.Reply{Kind: '-', Text: err.Error()}
	}
	var raw []byte
	answered := 0
	if !row.Replicated() {
		raw, answered, _ = r.read(true, o)
	}
	if answered == 0 {
		raw = r.apply(o)
	}
	in := bufio.NewReader(bytes.NewReader(raw))
	reply, err := fsmtest.ReadReply(in)
	if _, more := in.Peek(1); err != nil || more == nil {
		r.t.Fatalf("%.80q did not get exactly one reply: %.200q", o.Args, raw)
	}
	return reply
}

// expect runs a command and checks its reply.
func (r *rig) expect(want string, args ...string) {
	r.t.Helper()
	if got := r.run(op(args...)).String(); got != want {
		r.t.Fatalf("%.80q: got %.200s, want %.200s", args, got, want)
	}
}

// due returns the deletes that a leader would choose now.
func (r *rig) due() (ops []fsm.Op) {
	r.machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
		for db := range keyspace.Databases {
			for cursor, more := uint64(0), true; more; more = cursor != 0 {
				cursor = keys.DB(db).ScanVolatile(cursor, 100, func(key []byte, e keyspace.Entry) {
					if e.Due().Passed(r.now) {
						ops = append(ops, fsm.ExpireOp(db, [][]byte{bytes.Clone(key)}))
					}
				})
			}
		}
	})
	return ops
}

// save writes out a frozen state and releases it.
func (r *rig) save(frozen *fsm.Frozen) []byte {
	r.t.Helper()
	defer frozen.Release()
	var snapshot bytes.Buffer
	r.check(frozen.Save(&snapshot))
	return snapshot.Bytes()
}

// restart replaces the machine by a new one, restored from its snapshot.
func (r *rig) restart() {
	r.t.Helper()
	snapshot := r.save(r.machine.Freeze())
	r.machine = fsm.New(fsm.Options{Observer: r})
	r.check(r.machine.Restore(bytes.NewReader(snapshot)))
}

func (r *rig) digest() string {
	r.t.Helper()
	digest, err := r.machine.Digest()
	r.check(err)
	return digest
}
