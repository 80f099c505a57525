package fsm_test

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Floating point that reaches the state must give the same bits on every processor. Two things
// would break that. Go may fuse a product with a later sum, also across statements and inlined calls,
// and does on arm64 and on amd64 v3; only a conversion such as float64(x*y) forbids it. And most
// functions of package math are approximations that differ between processors.

// exactMath lists the functions of package math whose results IEEE 754 or their definition fixes.
var exactMath = strings.Fields(`Abs Ceil Copysign FMA Float32bits Float32frombits Float64bits Float64frombits
	Floor Frexp Inf IsInf IsNaN Ldexp Max Min Mod Modf NaN Round RoundToEven Signbit Sqrt Trunc`)

// unportable returns the places in a type-checked file whose result may depend on the processor.
func unportable(file *ast.File, info *types.Info) (places []token.Pos) {
	isVariableFloat := func(e ast.Expr) bool {
		basic, ok := info.TypeOf(e).Underlying().(*types.Basic)
		return ok && basic.Info()&types.IsFloat != 0 && info.Types[e].Value == nil
	}
	ast.PreorderStack(file, nil, func(node ast.Node, parents []ast.Node) bool {
		wrong := false
		switch n := node.(type) {
		case *ast.BinaryExpr:
			wrong = n.Op == token.MUL && isVariableFloat(n) && !isRounded(parents, info)
		case *ast.AssignStmt:
			wrong = n.Tok == token.MUL_ASSIGN && isVariableFloat(n.Lhs[0])
		case *ast.SelectorExpr:
			f, ok := info.Uses[n.Sel].(*types.Func)
			wrong = ok && f.Pkg() != nil && f.Pkg().Path() == "math" && !slices.Contains(exactMath, f.Name())
		}
		if wrong {
			places = append(places, node.Pos())
		}
		return true
	})
	return places
}

// isRounded reports whether a product with these parents is used up before it could meet a sum.
func isRounded(parents []ast.Node, info *types.Info) bool {
	for _, parent := range slices.Backward(parents) {
		switch p := parent.(type) {
		case *ast.ParenExpr, *ast.UnaryExpr:
		case *ast.BinaryExpr:
			return p.Op != token.ADD && p.Op != token.SUB
		case *ast.CallExpr:
			return info.Types[p.Fun].IsType() || strings.HasPrefix(types.ExprString(p.Fun), "math.")
		default:
			return false
		}
	}
	return false
}

// floatChecker type-checks source against the compiled forms of its imports.
type floatChecker struct {
	t       *testing.T
	files   *token.FileSet
	exports map[string]string
}

func (c *floatChecker) check(files ...*ast.File) (places []token.Position) {
	open := func(path string) (io.ReadCloser, error) { return os.Open(c.exports[path]) }
	config := types.Config{Importer: importer.ForCompiler(c.files, "gc", open)}
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}}
	if _, err := config.Check("checked", c.files, files, info); err != nil {
		c.t.Fatal(err)
	}
	for _, file := range files {
		for _, pos := range unportable(file, info) {
			places = append(places, c.files.Position(pos))
		}
	}
	return places
}

func (c *floatChecker) parse(name string, source []byte) *ast.File {
	file, err := parser.ParseFile(c.files, name, source, 0)
	if err != nil {
		c.t.Fatal(err)
	}
	return file
}

func TestFloatingPointIsAlikeOnEveryProcessor(t *testing.T) {
	const format = "{{.ImportPath}}\t{{.Export}}\t{{.Dir}}\t{{join .GoFiles \"\t\"}}"
	listing, err := exec.Command("go", "list", "-export", "-deps", "-f", format, ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	c := &floatChecker{t, token.NewFileSet(), map[string]string{}}
	for line := range strings.Lines(string(listing)) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		path, folder := fields[0], fields[2]
		c.exports[path] = fields[1]
		// Lua keeps its approximations in package number. The rest of it does one operation for each
		// instruction, and calls package math for the scripts of level 1.
		isLua := strings.Contains(path, "/lua/") && !strings.HasSuffix(path, "/number")
		if !strings.Contains(path, "/mayfly/") || isLua {
			continue
		}
		var files []*ast.File
		for _, name := range fields[3:] {
			source, err := os.ReadFile(filepath.Join(folder, name))
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, c.parse(filepath.Join(folder, name), source))
		}
		for _, place := range c.check(files...) {
			t.Errorf("%s: write a product as float64(x*y), and use only the exact functions of package math", place)
		}
	}

	const sample = `package p; import "math"
		func f(x, y float64) float64 { z := x * y; z *= y; return x*y + z + math.Exp(x) + float64(x*y) }`
	if places := c.check(c.parse("sample.go", []byte(sample))); len(places) != 4 {
		t.Errorf("found %v in a sample with four faults", places)
	}
}
