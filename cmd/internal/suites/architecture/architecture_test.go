// Package architecture tests the repository's structure: which folders exist,
// which may import which, and that replicated code stays deterministic.
package architecture

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/mayfly/mayfly/"

// mayImport lists the top-level folders, each with the others it may import.
var mayImport = map[string][]string{
	"keyspace": nil,
	"expire":   {"keyspace"},
	"fsm":      {"keyspace"},
	"cluster":  nil,
	"node":     {"keyspace", "expire", "fsm", "cluster"},
	"cmd":      {"keyspace", "expire", "fsm", "cluster", "node"},
	"deploy":   nil,
}

// State must be a function of the log alone, so outside their tests these
// folders may not reach a clock, the machine or a shared source of randomness.
var deterministic = []string{"keyspace", "fsm"}

// impure lists the packages that they may not import, with all below them.
var impure = []string{"os", "net", "syscall", "log", "io/ioutil", "crypto/rand", "hash/maphash", "golang.org/x/sys"}

// exempt lists the files that may import one of those. Lua's tables seed their hash as Go's own maps
// do, against chosen collisions, and keep their order apart from it. So do the indexes of tokens and of
// the names in a document.
var exempt = map[string]string{
	"fsm/internal/lua/vm/value.go":    "hash/maphash",
	"fsm/internal/meta/once/table.go": "hash/maphash",
	"fsm/internal/meta/once/move.go":  "hash/maphash", // only compares the table's seed with itself
	"keyspace/document/index.go":      "hash/maphash",
}

// impureNames picks out what they may not use from packages they may import.
var impureNames = map[string]func(name string) bool{
	"time": func(name string) bool {
		return slices.Contains([]string{
			"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker", "Local",
			"LoadLocation",
		}, name)
	},
	"fmt": func(name string) bool {
		return strings.HasPrefix(name, "Print") || strings.HasPrefix(name, "Scan")
	},
	"math/rand":    usesGlobalGenerator,
	"math/rand/v2": usesGlobalGenerator,
}

func usesGlobalGenerator(name string) bool {
	return !strings.HasPrefix(name, "New") &&
		!slices.Contains([]string{"Rand", "Source", "PCG", "ChaCha8", "Zipf"}, name)
}

// violations returns the rules broken by a file, named from the repository's root.
func violations(name string, source []byte) []string {
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
	if err != nil {
		return []string{err.Error()}
	}
	folder, _, _ := strings.Cut(name, "/")
	allowed, known := mayImport[folder]
	if !known {
		return []string{"is outside the known top-level folders"}
	}
	pure := slices.Contains(deterministic, folder) && !strings.HasSuffix(name, "_test.go")

	var found []string
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
		if inside, ours := strings.CutPrefix(imported, module); ours {
			if target, _, _ := strings.Cut(inside, "/"); target != folder && !slices.Contains(allowed, target) {
				found = append(found, "imports "+target)
			}
		}
		if !pure || exempt[name] == imported {
			continue
		}
		if slices.ContainsFunc(impure, func(p string) bool { return strings.HasPrefix(imported+"/", p+"/") }) {
			found = append(found, "imports "+imported)
		}
		if banned := impureNames[imported]; banned != nil {
			local := path.Base(strings.TrimSuffix(imported, "/v2"))
			if spec.Name != nil {
				local = spec.Name.Name
			}
			for _, used := range selected(file, local) {
				if banned(used) {
					found = append(found, fmt.Sprintf("uses %s.%s", imported, used))
				}
			}
		}
	}
	return found
}

// selected returns every X of a "qualifier.X" in the file.
func selected(file *ast.File, qualifier string) []string {
	var names []string
	for n := range ast.Preorder(file) {
		if selector, ok := n.(*ast.SelectorExpr); ok {
			if x, ok := selector.X.(*ast.Ident); ok && x.Name == qualifier {
				names = append(names, selector.Sel.Name)
			}
		}
	}
	return names
}

// sources returns every Go file of the repository, by its name from the root.
func sources(t *testing.T) map[string][]byte {
	root := os.DirFS("../../../..")
	if _, err := fs.Stat(root, "go.mod"); err != nil {
		t.Fatal(err)
	}
	files := map[string][]byte{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata" || name == "vendor") {
			return fs.SkipDir
		}
		if path.Ext(name) == ".go" {
			files[name], err = fs.ReadFile(root, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestRepositoryKeepsTheRules(t *testing.T) {
	for name, source := range sources(t) {
		for _, violation := range violations(name, source) {
			t.Errorf("%s %s", name, violation)
		}
	}
}

func TestRulesCatchViolations(t *testing.T) {
	for _, c := range []struct{ file, source, want string }{
		{"cluster/a.go", `import "` + module + `fsm/internal/x"`, "imports fsm"},
		{"fsm/a.go", `import "` + module + `keyspace"`, ""},
		{"util/a.go", ``, "is outside the known top-level folders"},
		{"fsm/a.go", `import "net/http"`, "imports net/http"},
		{"fsm/a.go", `import clock "time"; var now = clock.Now`, "uses time.Now"},
		{"fsm/a_test.go", `import "time"; var now = time.Now`, ""},
		{"keyspace/a.go", `import "math/rand/v2"; var n = rand.IntN(2)`, "uses math/rand/v2.IntN"},
		{"keyspace/a.go", `import "math/rand/v2"; var r *rand.Rand = rand.New(rand.NewPCG(1, 2))`, ""},
	} {
		if got := strings.Join(violations(c.file, []byte("package p; "+c.source)), "; "); got != c.want {
			t.Errorf("%s with %s: got %q, want %q", c.file, c.source, got, c.want)
		}
	}
}
