package level1_test

import (
	"crypto/sha1"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mayfly/mayfly/fsm/internal/lua/bit"
	"github.com/mayfly/mayfly/fsm/internal/lua/cjson"
	"github.com/mayfly/mayfly/fsm/internal/lua/cmsgpack"
	"github.com/mayfly/mayfly/fsm/internal/lua/level1"
	"github.com/mayfly/mayfly/fsm/internal/lua/luatest"
	"github.com/mayfly/mayfly/fsm/internal/lua/stdlib"
	"github.com/mayfly/mayfly/fsm/internal/lua/structs"
	"github.com/mayfly/mayfly/fsm/internal/lua/vm"
)

// outcome gives the steps and bytes of a run, and a digest of its result or error.
func outcome(source string) string {
	program, err := level1.Compile("user_script", source)
	if err != nil {
		return err.Error()
	}
	m := level1.New()
	stdlib.Open(m)
	m.Bind("bit", bit.Library.Value())
	m.Bind("cjson", cjson.Library.Value())
	m.Bind("cmsgpack", cmsgpack.Library.Value())
	m.Bind("struct", structs.Library.Value())
	var result vm.Value
	failure, _ := m.Run("user_script", level1.Limits(level1.MaxSteps), func() {
		m.Rand = func() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }
		result = m.Call(program.Load(m))
	})
	if failure != nil && failure.Fatal {
		text, _ := failure.Value.AsString()
		return fmt.Sprintf("%s, line %d", text, failure.Line)
	} else if failure != nil {
		result = failure.Value
	}
	text, _ := result.AsString()
	return fmt.Sprintf("%d %d %.4x", m.OwnWork(), m.BytesCounted(), sha1.Sum([]byte(text)))
}

// sources returns a case of each library function that level 1 had, and generated programs.
func sources(programs uint64) map[string]string {
	all := map[string]string{}
	for name, cases := range luatest.LibraryCases {
		for _, arguments := range cases {
			all[name+"("+arguments+")"] = luatest.LibraryScript(name, arguments, "local results = {",
				"} return tostring(results[1]) .. type(results[2]) .. #results")
		}
	}
	for seed := range programs {
		all[fmt.Sprint("program ", seed)] = strings.ReplaceAll(luatest.Program(seed), "goto", "go")
	}
	return all
}

// The file was recorded from the first release's own package vm. It cannot be recorded again from this one.
func TestOutcomesAreTheFirstReleases(t *testing.T) {
	recorded, err := os.ReadFile("testdata/outcomes.txt")
	if err != nil {
		t.Fatal(err)
	}
	all, want, got := sources(300), map[string]string{}, map[string]string{}
	for line := range strings.Lines(string(recorded)) {
		name, result, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		want[name] = result
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		got[name] = outcome(all[name])
	}
	if diff := cmp.Diff(want, got); diff != "" || len(want) < 400 {
		t.Errorf("of %d outcomes:\n%s", len(want), diff)
	}
}

func TestCompilingApartGivesTheSameCode(t *testing.T) {
	level1.CheckCompilingApart(t, `local a, b = function() end, 1
		local function f(...) return function() return arg, function(b) return function() return b end end end end
		function a:m() return self, function() return f end end
		for k in a do b = function() local k return function() return k end end end`)
	for seed := range uint64(100) {
		level1.CheckCompilingApart(t, strings.ReplaceAll(luatest.Program(seed), "goto", "go"))
	}
}
