package script

import (
	"bytes"
	"crypto/sha1"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
)

const (
	scriptChunk = "user_script"

	errNoScript resp.Error = "NOSCRIPT No matching script. Please use EVAL."
)

// flags are what a script or function declares about itself.
type flags uint8

const (
	noWrites flags = 1 << iota
	allowOOM
	// undeclared marks a script with no shebang. The bits below it follow flagNames.
	undeclared flags = 1 << 7
)

var flagNames = []string{"no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"}

func (f *flags) add(name string) bool {
	i := slices.Index(flagNames, name)
	if i >= 0 {
		*f |= 1 << i
	}
	return i >= 0
}

// shebang splits off the first line's words. The body keeps the line break, so
// that line numbers stay right.
func shebang(source string) (words [][]byte, body string, ok bool) {
	end := strings.IndexByte(source, '\n')
	if end < 0 || end > maxSource {
		return nil, "", false
	}
	words, ok = resp.SplitLine([]byte(source[:end]))
	return words, source[end:], ok
}

// scriptFlags reads a script's first line, if that is a shebang.
func scriptFlags(source string) (declared flags, body string, err error) {
	if !strings.HasPrefix(source, "#!") {
		return undeclared, source, nil
	}
	words, body, ok := shebang(source)
	switch {
	case body == "":
		return 0, "", resp.Error("ERR Invalid script shebang")
	case !ok:
		return 0, "", resp.Error("ERR Invalid engine in script shebang")
	case string(words[0]) != "#!lua":
		return 0, "", resp.Errorf("ERR Unexpected engine in script shebang: %s", words[0])
	}
	for _, word := range words[1:] {
		names, ok := strings.CutPrefix(string(word), "flags=")
		if !ok {
			return 0, "", resp.Errorf("ERR Unknown lua shebang option: %s", word)
		}
		for name := range strings.SplitSeq(names, ",") {
			if names != "" && !declared.add(name) {
				return 0, "", resp.Errorf("ERR Unexpected flag in script shebang: %s", name)
			}
		}
	}
	return declared, body, nil
}

func keyCount(args [][]byte) (int, error) {
	n, err := resp.Int(args[2])
	switch {
	case err != nil:
		return 0, err
	case n > int64(len(args)-3):
		return 0, resp.Error("ERR Number of keys can't be greater than number of args")
	case n < 0:
		return 0, resp.Error("ERR Number of keys can't be negative")
	}
	return int(n), nil
}

// obtain returns the script with the source, its code, and whether it is stored.
func obtain(c *engine.Call, source []byte) (sc *script, code *compiled, stored bool, err error) {
	if len(source) > maxSource {
		return nil, nil, false, resp.Errorf("ERR the script is longer than %d KiB", maxSource>>10)
	}
	if err := charge(c, digestWork*meter.Work(len(source))); err != nil {
		return nil, nil, false, err
	}
	s, sha := storeOf(c), sha1Hex(source)
	if sc := s.find([]byte(sha), !c.Reading()); sc != nil {
		code, err = s.storedCode(c, sc)
		return sc, code, true, err
	}
	slot := &s.passing[int(sha[0]^sha[1]<<2)%len(s.passing)]
	sc = slot.Load()
	if sc == nil || sc.source != string(source) {
		sc = &script{sha: sha, source: string(source)}
		slot.Store(sc)
	}
	code, err = s.newCode(c, sc)
	return sc, code, false, err
}

func eval(c *engine.Call) error {
	keys, err := keyCount(c.Args)
	if err != nil {
		return err
	}
	sc, code, stored, err := obtain(c, c.Args[1])
	if err != nil {
		return err
	}
	if !stored && !c.Reading() {
		c.Stats.EvictedScripts.Add(storeOf(c).cache(sc))
	}
	return runScript(c, sc.sha, code, keys)
}

func evalSHA(c *engine.Call) error {
	if len(c.Args[1]) != 2*sha1.Size {
		return errNoScript
	}
	keys, err := keyCount(c.Args)
	if err != nil {
		return err
	}
	sc := storeOf(c).find(bytes.ToLower(c.Args[1]), !c.Reading())
	if sc == nil {
		return errNoScript
	}
	code, err := storeOf(c).storedCode(c, sc)
	if err != nil {
		return err
	}
	return runScript(c, sc.sha, code, keys)
}

func runScript(c *engine.Call, sha string, code *compiled, keys int) error {
	return scriptRunners.of(code).run(c, sha, code.flags, func(r *runner) vm.Value {
		r.Bind("KEYS", r.list(c.Args[3:3+keys]))
		r.Bind("ARGV", r.list(c.Args[3+keys:]))
		return r.Call(code.program.Load(r.VM))
	})
}

func scriptLoad(c *engine.Call) error {
	sc, _, _, err := obtain(c, c.Args[2])
	if err != nil {
		return err
	}
	c.Out.BulkString(sc.sha)
	c.Unchanged = storeOf(c).loaded[sc.sha] != nil
	return storeOf(c).keep(sc)
}

func scriptExists(c *engine.Call) error {
	c.Out.Array(len(c.Args) - 2)
	for _, sha := range c.Args[2:] {
		c.Out.Flag(len(sha) == 2*sha1.Size && storeOf(c).find(bytes.ToLower(sha), false) != nil)
	}
	return nil
}

func scriptFlush(c *engine.Call) error {
	if !isFlushMode(c.Args[2:]) {
		return resp.Error("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	storeOf(c).flushScripts()
	storeOf(c).code.clear()
	c.Out.OK()
	return nil
}
