package script

import (
	"errors"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
)

const (
	errUnknown   resp.Error = "ERR Unknown Redis command called from script"
	errArity     resp.Error = "ERR Wrong number of args calling Redis command from script"
	errForbidden resp.Error = "ERR This Redis command is not allowed from script"

	// info is INFO's reply in a script: only what is true of every node.
	info = "# Server\r\nredis_version:" + redisVersion + "\r\nredis_mode:standalone\r\n\r\n" +
		"# Replication\r\nrole:master\r\n\r\n# Cluster\r\ncluster_enabled:0\r\n"
)

// call is redis.call, or redis.pcall if it does not raise.
func call(raise bool) vm.Func {
	return func(m *vm.VM) int {
		r := runnerOf(m)
		err := r.gather()
		if err == nil {
			err = r.execute()
		}
		if err == nil {
			v, _ := r.value(r.replies.Buf)
			return m.Return(v)
		}
		var reply resp.Error
		if !errors.As(err, &reply) {
			m.Abort("%v", err)
		}
		failure := m.NewRecord("err", m.NewString(lineBreaks.Replace(string(reply)))).Value()
		m.Charge(vm.CommandFailed, 1)
		if raise {
			m.Throw(failure)
		}
		return m.Return(failure)
	}
}

// gather makes a command of the Lua arguments.
func (r *runner) gather() error {
	if r.Count() == 0 {
		return resp.Error("ERR Please specify at least one argument for this redis lib call")
	}
	r.args, r.text = r.args[:0], r.text[:0]
	for i := 1; i <= r.Count(); i++ {
		start := len(r.text)
		if s, ok := r.Arg(i).AsString(); ok {
			r.Alloc(len(s))
			r.text = append(r.text, s...)
		} else if n, ok := r.Arg(i).AsNumber(); ok {
			if n == 0 {
				n = 0 // drops the sign
			}
			r.Charge(vm.NumberArgument, 1)
			r.text = resp.AppendFloat(r.text, n)
		} else {
			return resp.Error("ERR Lua redis lib command arguments must be strings or integers")
		}
		r.Charge(vm.CommandArgument, 1)
		r.args = append(r.args, r.text[start:len(r.text):len(r.text)])
	}
	return nil
}

// resolve finds the gathered command. The row is nil for one of the node's.
func (r *runner) resolve() (*command.Spec, *command.Row[engine.Handler], error) {
	name, exists := r.outer.Settings.Renames.Original(r.args[0])
	if !exists {
		return nil, nil, errUnknown
	}
	r.args[0] = name
	row, err := r.outer.Catalog.Resolve(r.args)
	switch {
	case row == nil:
	// A member with an older build would not know a command above the cluster's level.
	case row.Is(command.Internal) || row.Level > r.outer.Level:
		return nil, nil, errUnknown
	case err != nil:
		return nil, nil, errArity
	case r.outer.AtLevelOne():
		row = row.AtLevelOne()
		return &row.Spec, row, nil
	default:
		return &row.Spec, row, nil
	}
	for _, spec := range answered {
		if spec.Level > r.outer.Level {
			continue
		}
		if resp.Is(r.args[0], spec.Name) && spec.Accepts(len(r.args)) {
			return spec, nil, nil
		} else if resp.Is(r.args[0], spec.Name) {
			return nil, nil, errArity
		}
	}
	switch local, err := r.outer.NodeCommands.Resolve(r.args); {
	case local == nil || local.Level > r.outer.Level:
		return nil, nil, errUnknown
	case err != nil:
		return nil, nil, errArity
	default:
		return &local.Spec, nil, nil
	}
}

func (r *runner) authorize(spec *command.Spec) error {
	if a := engine.SectionOf[engine.Authorizer](r.outer.State); a != nil {
		r.spend(a.Price(&r.inner, spec, r.args))
		return a.Authorize(&r.inner, spec, r.args)
	}
	return nil
}

// execute runs the gathered command, and leaves its reply in r.replies.
func (r *runner) execute() error {
	r.Charge(vm.Command, 1)
	spec, row, err := r.resolve()
	if err != nil {
		return err
	}
	if spec.Is(command.NoScript) {
		return errForbidden
	}
	if err := r.authorize(spec); err != nil {
		r.report(engine.ScriptCall{Denied: true})
		return resp.Error("ERR ACL failure in script: " + strings.TrimPrefix(err.Error(), "NOPERM "))
	}
	switch {
	case r.readOnly && spec.Replicated():
		return resp.Error("ERR Write commands are not allowed from read-only scripts.")
	case r.full && spec.NeedsRoom(r.outer.AtLevelOne()):
		return engine.ErrOutOfMemory
	case spec.Is(command.Write):
		r.full = false // with no way to undo, a script that has begun to write must finish
	}
	r.replies = resp.Writer{Buf: r.replies.Buf[:0], RESP3: r.inner.RESP3, Limit: r.BytesLeft() + 1}
	r.inner.Args = r.args
	r.work = 0
	err = r.dispatch(spec, row)
	r.report(engine.ScriptCall{Work: r.work, Failed: err != nil})
	return err
}

// report tells the script's sender, on its own node, how the gathered command ended.
func (r *runner) report(call engine.ScriptCall) {
	if watcher, ok := r.outer.Client.(engine.ScriptWatcher); ok {
		call.Args, call.DB = r.args, r.inner.DB
		watcher.ScriptCalled(call)
	}
}

func (r *runner) dispatch(spec *command.Spec, row *command.Row[engine.Handler]) error {
	if row == nil {
		return answer(&r.inner, spec.Name)
	}
	if r.AtLevelOne() {
		return r.invokeAtLevelOne(row)
	}
	return r.invoke(row)
}

// invoke runs a command, whose work comes out of the script's budget.
func (r *runner) invoke(row *command.Row[engine.Handler]) error {
	r.settle()
	db, before := r.inner.DB, r.outer.Meter().Left()
	err := r.inner.Invoke(row)
	r.inner.DB, r.work = db, before-r.outer.Meter().Left()
	if !r.AtLevelOne() {
		used := int(r.work)
		r.settled -= used
		r.SpendOutside(used)
	} else if r.outer.Meter().Left() < 0 {
		r.Abort("%s", r.outOfWork())
	}
	if r.replies.Overflow {
		r.Alloc(r.replies.Limit)
	}
	return err
}

// answered are the node's commands that have the same answer on every node.
var answered = []*command.Spec{
	{Name: "ping", Arity: -1, Flags: command.Fast, Group: command.Connection},
	{Name: "echo", Arity: 2, Flags: command.Fast, Group: command.Connection},
	{Name: "select", Arity: 2, Flags: command.Fast, Group: command.Connection},
	{Name: "time", Arity: 1, Flags: command.Fast, Group: command.Server},
	{Name: "wait", Arity: 3, Flags: command.Blocking, Group: command.Connection, Level: level.Two},
	{Name: "waitaof", Arity: 4, Flags: command.Blocking, Group: command.Connection, Level: level.Two},
	{Name: "info", Arity: -1, Flags: command.Dangerous, Group: command.Server},
}

func answer(c *engine.Call, name string) error {
	switch {
	case name == "ping" && len(c.Args) == 1:
		c.Out.Status("PONG")
	case name == "ping" && len(c.Args) > 2:
		return answered[0].ArityError()
	case name == "ping" || name == "echo":
		c.Out.Bulk(c.Args[1])
	case name == "time":
		now := int64(c.Now)
		c.Out.Strings(strconv.FormatInt(now/1000, 10), strconv.FormatInt(now%1000*1000, 10))
	case name == "info":
		c.Out.Text(info)
	case name == "select":
		db, err := resp.Int(c.Args[1])
		if err != nil {
			return err
		}
		if db < 0 || db >= int64(c.Settings.Databases) {
			return resp.Error("ERR DB index is out of range")
		}
		c.DB = int(db)
		c.Out.OK()
	case (name == "wait" || name == "waitaof") && !c.AtLevelOne():
		return answerWait(c, name)
	default:
		return errForbidden
	}
	return nil
}

// answerWait counts nobody. A script cannot wait, and what other members have done differs from node to node.
func answerWait(c *engine.Call, name string) error {
	last := len(c.Args) - 1
	for _, count := range c.Args[1:last] {
		if _, err := resp.Int(count); err != nil {
			return err
		}
	}
	switch timeout, ok := resp.ParseInt(c.Args[last]); {
	case !ok:
		return resp.Error("ERR timeout is not an integer or out of range")
	case timeout < 0:
		return resp.Error("ERR timeout is negative")
	case name == "waitaof":
		c.Out.Array(2)
		c.Out.Int(0)
	}
	c.Out.Int(0)
	return nil
}
