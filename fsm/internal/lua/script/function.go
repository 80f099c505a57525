package script

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/mayfly/mayfly/fsm/glob"
	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
)

func fcall(c *engine.Call) error {
	f := storeOf(c).libraries.functions[string(bytes.ToLower(c.Args[1]))]
	if f == nil {
		return resp.Error("ERR Function not found")
	}
	if _, ok := resp.ParseInt(c.Args[2]); !ok {
		return resp.Error("ERR Bad number of keys provided")
	}
	keys, err := keyCount(c.Args)
	if err != nil {
		return err
	}
	code, err := storeOf(c).storedCode(c, f.library.script)
	if err != nil {
		return err
	}
	return functionRunners.of(code).run(c, f.name, f.flags, func(r *runner) vm.Value {
		callback := r.register(code.program).callback(r.VM, f)
		return r.Call(callback, r.list(c.Args[3:3+keys]), r.list(c.Args[3+keys:]))
	})
}

func functionLoad(c *engine.Call) error {
	options := c.Args[2 : len(c.Args)-1]
	for _, option := range options {
		if !resp.Is(option, "replace") {
			return arg.Unknown("ERR Unknown option given:", option)
		}
	}
	storeOf(c).unshare()
	lib, err := storeOf(c).libraries.load(string(c.Args[len(c.Args)-1]), len(options) > 0, discoverFor(c))
	if err == nil {
		c.Out.BulkString(lib.name)
	}
	return err
}

func functionDelete(c *engine.Call) error {
	libraries := &storeOf(c).libraries
	lib := libraries.byName[string(c.Args[2])]
	if lib == nil {
		return resp.Error("ERR Library not found")
	}
	storeOf(c).unshare()
	libraries.remove(lib)
	c.Out.OK()
	return nil
}

func tooManyArguments(c *engine.Call) error {
	return resp.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try FUNCTION HELP.", c.Args[1])
}

func functionFlush(c *engine.Call) error {
	if len(c.Args) > 3 {
		return tooManyArguments(c)
	}
	if !isFlushMode(c.Args[2:]) {
		return resp.Error("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	}
	storeOf(c).libraries = shelf{}
	c.Out.OK()
	return nil
}

func functionList(c *engine.Call) error {
	libraries, withCode, filtered := storeOf(c).libraries.sorted(), false, false
	for args := c.Args[2:]; len(args) > 0; args = args[1:] {
		switch {
		case !withCode && resp.Is(args[0], "withcode"):
			withCode = true
		case filtered || !resp.Is(args[0], "libraryname"):
			return arg.Unknown("ERR Unknown argument", args[0])
		case len(args) == 1:
			return resp.Error("ERR library name argument was not given")
		default:
			args, filtered = args[1:], true
			pattern := bytes.ToLower(args[0])
			libraries = slices.DeleteFunc(libraries, func(lib *library) bool {
				matched, steps := glob.MatchWithin(pattern, bytes.ToLower([]byte(lib.name)), int(c.Meter().Left()))
				c.Meter().ChargeEach(steps, meter.Step)
				return !matched
			})
		}
	}
	if err := chargeCopy(c, libraries); err != nil {
		return err
	}
	c.Out.Array(len(libraries))
	for _, lib := range libraries {
		lib.describe(c.Out, withCode)
	}
	return nil
}

// chargeCopy charges for a reply that holds libraries.
func chargeCopy(c *engine.Call, libraries []*library) error {
	var work meter.Work
	for _, lib := range libraries {
		work += meter.Copy(len(lib.source)) + 8*meter.Reply*meter.Work(1+len(lib.functions))
		for _, f := range lib.functions {
			description, _ := f.description.AsString()
			work += meter.Copy(len(f.name) + len(description))
		}
	}
	return charge(c, work)
}

func writeAll(out *resp.Writer, texts ...string) {
	for _, text := range texts {
		out.BulkString(text)
	}
}

func (lib *library) describe(out *resp.Writer, withCode bool) {
	if withCode {
		out.Map(4)
	} else {
		out.Map(3)
	}
	writeAll(out, "library_name", lib.name, "engine", "LUA", "functions")
	out.Array(len(lib.functions))
	for _, f := range lib.functions {
		out.Map(3)
		writeAll(out, "name", f.name, "description")
		if text, ok := f.description.AsString(); ok {
			out.BulkString(text)
		} else {
			out.Null()
		}
		out.BulkString("flags")
		out.Set(bits.OnesCount8(uint8(f.flags)))
		for i, name := range flagNames {
			if f.flags&(1<<i) != 0 {
				out.Status(name)
			}
		}
	}
	if withCode {
		writeAll(out, "library_code", lib.source)
	}
}

func functionStats(c *engine.Call) error {
	libraries := &storeOf(c).libraries
	c.Out.Map(2)
	c.Out.BulkString("running_script")
	c.Out.Null()
	c.Out.BulkString("engines")
	c.Out.Map(1)
	c.Out.BulkString("LUA")
	c.Out.Map(2)
	c.Out.BulkString("libraries_count")
	c.Out.Int(len(libraries.byName))
	c.Out.BulkString("functions_count")
	c.Out.Int(len(libraries.functions))
	return nil
}

// Libraries returns the libraries' sources, in order of name.
func Libraries(s *engine.State) (sources [][]byte) {
	for _, source := range engine.SectionOf[*store](s).libraries.sources() {
		sources = append(sources, []byte(source))
	}
	return sources
}

func functionDump(c *engine.Call) error {
	if err := chargeCopy(c, storeOf(c).libraries.sorted()); err != nil {
		return err
	}
	c.Out.Bulk(rdb.AppendFunctions(nil, Libraries(c.State)))
	return nil
}

func functionRestore(c *engine.Call) error {
	if len(c.Args) > 4 {
		return tooManyArguments(c)
	}
	work := meter.Allocation*meter.Work(len(storeOf(c).libraries.functions)) + digestWork*meter.Work(len(c.Args[2]))
	if err := charge(c, work); err != nil {
		return err
	}
	next, replace := storeOf(c).libraries.clone(), false
	switch {
	case len(c.Args) == 3 || resp.Is(c.Args[3], "append"):
	case resp.Is(c.Args[3], "replace"):
		replace = true
	case resp.Is(c.Args[3], "flush"):
		next = shelf{}
	default:
		return resp.Error("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
	}
	if !rdb.Intact(c.Args[2]) {
		return resp.Error("ERR DUMP payload version or checksum are wrong")
	}
	sources, err := rdb.ReadFunctions(c.Args[2])
	if err != nil {
		return resp.Errorf("ERR %v", err)
	}
	restored := map[string]bool{}
	for _, source := range sources {
		name, _, _ := libraryName(string(source)) // load reports the error
		if restored[name] || (!replace && next.byName[name] != nil) {
			return resp.Errorf("ERR Library %s already exists", name)
		}
		if _, err := next.load(string(source), replace, discoverFor(c)); err != nil {
			return err
		}
		restored[name] = true
	}
	storeOf(c).libraries = next
	c.Out.OK()
	return nil
}
