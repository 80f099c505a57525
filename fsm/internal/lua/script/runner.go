package script

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/lua/bit"
	"github.com/mayfly/mayfly/fsm/internal/lua/cjson"
	"github.com/mayfly/mayfly/fsm/internal/lua/cmsgpack"
	"github.com/mayfly/mayfly/fsm/internal/lua/level1"
	"github.com/mayfly/mayfly/fsm/internal/lua/number"
	"github.com/mayfly/mayfly/fsm/internal/lua/stdlib"
	"github.com/mayfly/mayfly/fsm/internal/lua/structs"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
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
	// limits has the errors of a run's limits, made once.
	limits vm.Limits
}

// session is the state of one run.
type session struct {
	// outer is the command that runs the script, and inner the one that it calls.
	outer *engine.Call
	inner engine.Call
	// readOnly refuses writes. full refuses what adds data, until the first write.
	readOnly, full bool
	// settled is what was left of the VM's work when the meter was last charged for it.
	settled int
	// work is that of the latest command.
	work meter.Work
	// loading collects functions while a library's top level runs.
	loading *registry
}

// pool holds idle runners of one level, whose code has the same name in errors.
type pool struct {
	chunk string
	newVM func() *vm.VM
	idle  chan *runner
}

// pools are those for one kind of code.
type pools struct{ today, levelOne pool }

func newPools(chunk string) *pools {
	return &pools{pool{chunk, vm.New, make(chan *runner, 8)}, pool{chunk, level1.New, make(chan *runner, 8)}}
}

var scriptRunners, functionRunners = newPools(scriptChunk), newPools(functionChunk)

// of returns the pool that can run the code.
func (p *pools) of(code *compiled) *pool {
	if code.atLevelOne {
		return &p.levelOne
	}
	return &p.today
}

func (p *pool) newRunner() *runner {
	r := &runner{VM: p.newVM()}
	r.Host, r.random = r, func() *rand.Rand { return r.outer.Rand() }
	r.limits = vm.Limits{OutOfWork: r.outOfWork, OutOfMemory: r.outOfMemory}
	stdlib.Open(r.VM)
	r.bindRedis(redisLibrary)
	r.Bind("bit", bit.Library.Value())
	r.Bind("cjson", cjson.Library.Value())
	r.Bind("cmsgpack", cmsgpack.Library.Value())
	r.Bind("struct", structs.Library.Value())
	if !r.AtLevelOne() {
		r.Bind("load", vm.NewFunction("load", load))
		r.Bind("loadstring", vm.NewFunction("loadstring", loadString))
	}
	return r
}

// bindRedis sets the redis table, which Valkey also calls server.
func (r *runner) bindRedis(library vm.Value) {
	r.Bind("redis", library)
	if !r.AtLevelOne() {
		r.Bind("server", library)
	}
}

func runnerOf(m *vm.VM) *runner { return m.Host.(*runner) }

func (p *pool) take() *runner {
	select {
	case r := <-p.idle:
		return r
	default:
		return p.newRunner()
	}
}

// give takes back a runner after its run.
func (p *pool) give(r *runner, reusable bool) {
	r.session = session{}
	if p.chunk == scriptChunk && r.BytesCounted() > keptBytes {
		// The next script gets its own. This only frees large ones sooner.
		r.Bind("KEYS", vm.False)
		r.Bind("ARGV", vm.False)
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
}

// run runs a script or function and writes the reply.
func (p *pool) run(c *engine.Call, name string, declared flags, body func(r *runner) vm.Value) error {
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
	r := p.take()
	r.outer, r.inner = c, *c
	failure, reusable := r.Run(p.chunk, r.budget(), func() {
		r.Rand = r.random
		r.inner.InScript, r.inner.RESP3, r.inner.Out = true, false, &r.replies
		r.readOnly, r.full = c.Reading() || declared&noWrites != 0, full
		result := body(r)
		if text, ok := stringField(result, "err"); ok {
			refusal = resp.Error(errorLine(text))
		} else {
			r.reply(result, 0)
		}
	})
	r.settle()
	if failure != nil && r.AtLevelOne() && c.Meter().Left() < 0 {
		failure.Value = vm.String(r.outOfWork())
	}
	p.give(r, reusable)
	if failure == nil {
		return refusal
	}
	text := errorText(failure)
	if failure.Line > 0 {
		text += fmt.Sprintf(" script: %s, on %s:%d.", name, cmp.Or(failure.Chunk, "@"+p.chunk), failure.Line)
	}
	return resp.Error(text)
}

// errorText gives the line that a client is sent for a failure, starting with its code.
func errorText(failure *vm.Failure) string {
	v := failure.Value
	text, ok := stringField(v, "err")
	if ok {
		return errorLine(text)
	}
	switch v.Type() {
	case vm.NumberType:
		n, _ := v.AsNumber()
		text = number.Format(n)
	case vm.StringType:
		text, _ = v.AsString()
	case vm.BoolType:
		text = strconv.FormatBool(v.IsTrue())
	case vm.NilType:
		text = "nil"
	default:
		text = "unknown error"
	}
	return errorLine("ERR " + text)
}

func (r *runner) list(args [][]byte) vm.Value {
	items := make([]vm.Value, len(args))
	for i, arg := range args {
		r.Alloc(len(arg))
		items[i] = vm.String(string(arg))
	}
	return r.NewList(items).Value()
}
