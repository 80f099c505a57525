package script

import (
	"maps"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/lua/number"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

const redisVersion = "8.0.0"

var loaderConstants = map[string]vm.Value{
	"REDIS_VERSION": vm.String(redisVersion), "REDIS_VERSION_NUM": vm.Number(0x080000),
	"LOG_DEBUG": vm.Number(0), "LOG_VERBOSE": vm.Number(1),
	"LOG_NOTICE": vm.Number(2), "LOG_WARNING": vm.Number(3),
}

// redisLibrary is the redis table of a running script or function.
var redisLibrary = func() vm.Value {
	constants := map[string]vm.Value{
		"REPL_NONE": vm.Number(0), "REPL_AOF": vm.Number(1), "REPL_SLAVE": vm.Number(2),
		"REPL_REPLICA": vm.Number(2), "REPL_ALL": vm.Number(3),
	}
	maps.Copy(constants, loaderConstants)
	return vm.Library(map[string]vm.Func{
		"call": call(true), "pcall": call(false), "error_reply": errorReply, "status_reply": statusReply,
		"sha1hex": sha1hex, "log": log, "setresp": setResp, "acl_check_cmd": aclCheck, "set_repl": setRepl,
		"replicate_commands": func(m *vm.VM) int { return m.Return(vm.True) },
		"breakpoint":         func(m *vm.VM) int { return m.Return(vm.False) },
		"debug":              func(*vm.VM) int { return 0 },
	}, constants).Value()
}()

// fail raises an error as the redis table's functions do.
func fail(m *vm.VM, text string) { m.Throw(m.NewRecord("err", vm.String("ERR "+text)).Value()) }

func soleString(m *vm.VM) (string, bool) {
	s, ok := m.Arg(1).AsString()
	return s, ok && m.Count() == 1
}

func errorReply(m *vm.VM) int {
	text, ok := soleString(m)
	if !ok {
		text = "ERR wrong number or type of arguments"
	}
	m.Charge(vm.ByteScanned, len(text))
	code, message, coded := strings.Cut(strings.TrimPrefix(errorLine(text), "-"), " ")
	if !coded {
		code, message = "ERR", code
	}
	return m.Return(m.NewRecord("err", m.NewString(code+" "+strings.Trim(message, "\r\n"))).Value())
}

func statusReply(m *vm.VM) int {
	if _, ok := soleString(m); !ok {
		return errorReply(m)
	}
	return m.Return(m.NewRecord("ok", m.Arg(1)).Value())
}

func sha1hex(m *vm.VM) int {
	if m.Count() != 1 {
		fail(m, "wrong number of arguments")
	}
	text, _ := m.ToString(m.Arg(1))
	m.Charge(vm.Digest, 1)
	m.Charge(vm.ByteDigested, len(text))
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
	case uint64(number.Truncate(level)) > 3:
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
	case uint64(number.Truncate(mode)) > 3:
		fail(m, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
	return 0
}

func aclCheck(m *vm.VM) int {
	r := runnerOf(m)
	if err := r.gather(); err != nil {
		fail(m, strings.TrimPrefix(err.Error(), "ERR "))
	}
	m.Charge(vm.Command, 1)
	spec, _, err := r.resolve()
	if err == errArity {
		fail(m, "Wrong number of args for redis.acl_check_cmd()")
	} else if err != nil {
		fail(m, "Invalid command passed to redis.acl_check_cmd()")
	}
	return m.Return(vm.Bool(r.authorize(spec) == nil))
}
