package luatest

import (
	"bufio"
	"bytes"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
)

// Machine is a state machine that takes one command an entry.
type Machine struct {
	*fsm.Machine
	// Level is that of the entries.
	Level uint32
	t     testing.TB
}

// NewMachine returns an empty one at the newest level.
func NewMachine(t testing.TB) *Machine { return &Machine{fsm.New(fsm.Options{}), level.Newest, t} }

// Client hears nothing of what it is told.
type Client struct{}

func (Client) Started()                  {}
func (Client) Finished(int, fsm.Outcome) {}
func (Client) KeyRead(int, []byte)       {}
func (Client) Block(int, fsm.Wait)       {}

// Op returns a command.
func Op(args ...string) (op fsm.Op) {
	for _, arg := range args {
		op.Args = append(op.Args, []byte(arg))
	}
	return op
}

// ApplyPart applies an entry of one part.
func (m *Machine) ApplyPart(part fsm.Part) {
	m.t.Helper()
	entry := &fsm.Entry{Level: m.Level, Time: 1_800_000_000_123, Seed: 1, Parts: []fsm.Part{part}}
	if err := m.Apply(entry); err != nil {
		m.t.Fatal(err)
	}
}

// Set changes a replicated setting.
func (m *Machine) Set(name, value string) {
	m.t.Helper()
	m.ApplyPart(fsm.Part{Payload: fsm.AppendPayload(nil, fsm.ConfigSetOp(map[string]string{name: value}))})
}

// Eval runs a script that has no keys, and returns its reply as text.
func (m *Machine) Eval(source string, args ...string) string {
	m.t.Helper()
	return m.Do(append([]string{"EVAL", source, "0"}, args...)...).String()
}

// Do applies a command as its origin, and returns the reply.
func (m *Machine) Do(args ...string) fsmtest.Reply {
	m.t.Helper()
	var out resp.Writer
	m.ApplyPart(fsm.Part{Payload: fsm.AppendPayload(nil, Op(args...)), Client: Client{}, Out: &out})
	in := bufio.NewReader(bytes.NewReader(out.Buf))
	reply, err := fsmtest.ReadReply(in)
	if _, more := in.Peek(1); err != nil || more == nil {
		m.t.Fatalf("%.200q did not get exactly one reply: %.200q", args, out.Buf)
	}
	return reply
}
