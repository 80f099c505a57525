package script

import (
	"maps"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

const redisVersion = "8.0.0"

var loaderConstants = map[string]vm.Value{
	"REDIS_VERSION": lua.LString(redisVersion), "REDIS_VERSION_NUM": lua.LNumber(0x080000),
	"LOG_DEBUG": lua.LNumber(0), "LOG_VERBOSE": lua.LNumber(1), "LOG_NOTICE": lua.LNumber(2), "LOG_WARNING": lua.LNumber(3),
}

// redisLibrary is the redis table of a running script or function.
var redisLibrary = func() *vm.Table {
	constants := map[string]vm.Value{
		"REPL_NONE": lua.LNumber(0), "REPL_AOF": lua.LNumber(1), "REPL_SLAVE": lua.LNumber(2),
		"REPL_REPLICA": lua.LNumber(2), "REPL_ALL": lua.LNumber(3),
	}
	maps.Copy(constants, loaderConstants)
	return vm.Library(map[string]vm.Func{
		"call": call(true), "pcall": call(false), "error_reply": errorReply, "status_reply": statusReply,
		"sha1hex": sha1hex, "log": log, "setresp": setResp, "acl_check_cmd": aclCheck, "set_repl": setRepl,
		"replicate_commands": func(m *vm.VM) int { return m.Return(lua.LTrue) },
		"breakpoint":         func(m *vm.VM) int { return m.Return(lua.LFalse) },
		"debug":              func(*vm.VM) int { return 0 },
	}, constants)
}()

// fail raises an error as the redis table's functions do.
func fail(m *vm.VM, text string) { m.Throw(m.NewRecord("err", lua.LString("ERR "+text))) }

func soleString(m *vm.VM) (string, bool) {
	s, ok := m.Arg(1).(lua.LString)
	return string(s), ok && m.Count() == 1
}

func errorReply(m *vm.VM) int {
	text, ok := soleString(m)
	if !ok {
		text = "ERR wrong number or type of arguments"
	}
	m.Step(len(text) / 8)
	code, message, coded := strings.Cut(strings.TrimPrefix(errorLine(text), "-"), " ")
	if !coded {
		code, message = "ERR", code
	}
	return m.Return(m.NewRecord("err", m.NewString(code+" "+strings.Trim(message, "\r\n"))))
}

func statusReply(m *vm.VM) int {
	if _, ok := soleString(m); !ok {
		return errorReply(m)
	}
	return m.Return(m.NewRecord("ok", m.Arg(1)))
}

func sha1hex(m *vm.VM) int {
	if m.Count() != 1 {
		fail(m, "wrong number of arguments")
	}
	text, _ := m.ToString(m.Arg(1))
	m.Step(20 + len(text)/8)
	return m.Return(m.NewString(sha1Hex([]byte(text))))
}

// log checks its arguments and writes nothing: the state machine does no I/O,
// and would say everything again on each replay.
func log(m *vm.VM) int {
	switch level, ok := m.ToNumber(m.Arg(1)); {
	case m.Count() < 2:
		fail(m, "redis.log() requires two arguments or more.")
	case !ok:
		fail(m, "First argument must be a number (log level).")
	case uint64(vm.Truncate(level)) > 3:
		fail(m, "Invalid log level.")
	}
	return 0
}

func setResp(m *vm.VM) int {
	switch version, _ := m.ToNumber(m.Arg(1)); {
	case m.Count() != 1:
		fail(m, "redis.setresp() requires one argument.")
	case version != 2 && version != 3:
		fail(m, "RESP version must be 2 or 3.")
	default:
		runnerOf(m).inner.RESP3 = version == 3
	}
	return 0
}

// setRepl checks its argument. Every write reaches every node whatever it says.
func setRepl(m *vm.VM) int {
	switch mode, _ := m.ToNumber(m.Arg(1)); {
	case m.Count() != 1:
		fail(m, "redis.set_repl() requires one argument.")
	case uint64(vm.Truncate(mode)) > 3:
		fail(m, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
	return 0
}

func aclCheck(m *vm.VM) int {
	r := runnerOf(m)
	if err := r.gather(); err != nil {
		fail(m, strings.TrimPrefix(err.Error(), "ERR "))
	}
	m.Step(commandSteps)
	spec, _, err := r.resolve()
	if err == errArity {
		fail(m, "Wrong number of args for redis.acl_check_cmd()")
	} else if err != nil {
		fail(m, "Invalid command passed to redis.acl_check_cmd()")
	}
	return m.Return(lua.LBool(r.authorize(spec) == nil))
}
