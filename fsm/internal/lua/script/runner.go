package script

import (
	"fmt"
	"math/rand/v2"

	lua "github.com/yuin/gopher-lua"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/lua/bit"
	"github.com/mayfly/mayfly/fsm/internal/lua/cjson"
	"github.com/mayfly/mayfly/fsm/internal/lua/cmsgpack"
	"github.com/mayfly/mayfly/fsm/internal/lua/stdlib"
	"github.com/mayfly/mayfly/fsm/internal/lua/structs"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
	"github.com/mayfly/mayfly/fsm/resp"
)

// keptBytes is the largest buffer that an idle runner holds on to.
const keptBytes = 64 << 10

// runner is a VM with Redis's API. Nothing of one run reaches the next, so it
// does not matter which runner a script gets, or whether that is new.
type runner struct {
	*vm.VM
	session
	// What commands are given and what they reply, reused.
	args    [][]byte
	text    []byte
	replies resp.Writer
	random  func() *rand.Rand
}

// session is the state of one run.
type session struct {
	// outer is the command that runs the script, and inner the one that it calls.
	outer *engine.Call
	inner engine.Call
	// readOnly refuses writes. full refuses what adds data, until the first write.
	readOnly, full bool
	// loading collects functions while a library's top level runs.
	loading *registry
}

// pool holds idle runners whose code has the same name in errors.
type pool struct {
	chunk string
	idle  chan *runner
}

var (
	scriptRunners   = pool{scriptChunk, make(chan *runner, 8)}
	functionRunners = pool{functionChunk, make(chan *runner, 8)}
)

func newRunner() *runner {
	r := &runner{VM: vm.New()}
	r.Host, r.random = r, func() *rand.Rand { return r.outer.Rand() }
	stdlib.Open(r.VM)
	r.Bind("redis", redisLibrary)
	r.Bind("bit", bit.Library)
	r.Bind("cjson", cjson.Library)
	r.Bind("cmsgpack", cmsgpack.Library)
	r.Bind("struct", structs.Library)
	return r
}

func runnerOf(m *vm.VM) *runner { return m.Host.(*runner) }

// with lends a runner for one run, and returns the error that ended it.
func (p pool) with(body func(r *runner)) *vm.Failure {
	var r *runner
	select {
	case r = <-p.idle:
	default:
		r = newRunner()
	}
	failure, reusable := r.Run(p.chunk, func() { body(r) })
	r.session = session{}
	if p.chunk == scriptChunk && vm.MaxBytes-r.BytesLeft() > keptBytes {
		// The next script gets its own. This only frees large ones sooner.
		r.Bind("KEYS", lua.LFalse)
		r.Bind("ARGV", lua.LFalse)
	}
	if cap(r.text)+cap(r.replies.Buf)+24*cap(r.args) > keptBytes {
		r.args, r.text, r.replies.Buf = nil, nil, nil
	}
	if reusable {
		select {
		case p.idle <- r:
		default:
		}
	}
	return failure
}

// run runs a script or function and writes the reply.
func (p pool) run(c *engine.Call, name string, declared flags, body func(r *runner) vm.Value) error {
	full := declared&allowOOM == 0 && c.Full()
	if declared&(undeclared|noWrites) == 0 {
		if c.Reading() {
			return resp.Error("ERR Can not execute a script with write flag using *_ro command.")
		}
		if full {
			return engine.ErrOutOfMemory
		}
	}
	var refusal error
	failure := p.with(func(r *runner) {
		r.outer, r.inner, r.Rand = c, *c, r.random
		r.inner.InScript, r.inner.RESP3, r.inner.Out = true, false, &r.replies
		r.readOnly, r.full = c.Reading() || declared&noWrites != 0, full
		result := body(r)
		if text, ok := stringField(result, "err"); ok {
			refusal = resp.Error(errorLine(text))
		} else {
			r.reply(result, 0)
		}
	})
	if failure == nil {
		return refusal
	}
	text, ok := stringField(failure.Value, "err")
	if !ok {
		text = "ERR " + describe(failure.Value)
	}
	text = errorLine(text)
	if failure.Line > 0 {
		text += fmt.Sprintf(" script: %s, on @%s:%d.", name, p.chunk, failure.Line)
	}
	return resp.Error(text)
}

// describe gives the text of an error's value.
func describe(v vm.Value) string {
	switch v := v.(type) {
	case lua.LNumber:
		return vm.FormatNumber(float64(v))
	case lua.LString, lua.LBool, *lua.LNilType:
		return v.String()
	}
	return "unknown error"
}

func (r *runner) list(args [][]byte) *vm.Table {
	items := make([]vm.Value, len(args))
	for i, arg := range args {
		r.Alloc(len(arg))
		items[i] = lua.LString(arg)
	}
	return r.NewList(items)
}
