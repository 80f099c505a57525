package architecture

import (
	"fmt"
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
)

// effectsInHeaders returns the lines on which an if or a switch begins with a statement other
// than a declaration. A side effect there hides from the eye.
func effectsInHeaders(t *testing.T, source []byte) (lines []int) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "", source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for n := range ast.Preorder(file) {
		var first ast.Stmt
		switch n := n.(type) {
		case *ast.IfStmt:
			first = n.Init
		case *ast.SwitchStmt:
			first = n.Init
		case *ast.TypeSwitchStmt:
			first = n.Init
		}
		assignment, assigns := first.(*ast.AssignStmt)
		if first != nil && (!assigns || assignment.Tok != token.DEFINE) {
			lines = append(lines, positions.Position(first.Pos()).Line)
		}
	}
	return lines
}

func TestSideEffectsHaveLinesOfTheirOwn(t *testing.T) {
	for name, source := range sources(t) {
		for _, line := range effectsInHeaders(t, source) {
			t.Errorf("%s:%d: move the statement in this header to a line of its own", name, line)
		}
	}
}

func TestEffectsInHeadersAreFound(t *testing.T) {
	for statement, want := range map[string]int{
		"if n := f(); n > 0 {}":            0,
		"switch v := x.(type) {}":          0,
		"for n = 0; n < 3; n++ {}":         0,
		"if n += 1; n > 0 {}":              1,
		"if a {} else if err = f(); a {}":  1,
		"switch n++; n {}":                 1,
		"switch f(); v := x.(type) {}":     1,
		"go func() { if f(); a {} }()":     1,
		"if c <- 1; a { if n = 1; a {} } ": 2,
	} {
		if got := effectsInHeaders(t, fmt.Appendf(nil, "package p; func _() { %s }", statement)); len(got) != want {
			t.Errorf("%s: found %d, want %d", statement, len(got), want)
		}
	}
}

// TestPublicPackagesHaveExamples looks at every package that another module can import and use.
func TestPublicPackagesHaveExamples(t *testing.T) {
	public, examples := map[string]bool{}, map[string]int{}
	for name, source := range sources(t) {
		dir := path.Dir(name)
		if slices.Contains(strings.Split(dir, "/"), "internal") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		if strings.HasSuffix(name, "_test.go") {
			examples[dir] += len(doc.Examples(file))
		} else if file.Name.Name != "main" && ast.FileExports(file) {
			public[dir] = true
		}
	}
	if !public["node"] {
		t.Fatalf("the search missed package node, and found %v", public)
	}
	for _, dir := range slices.Sorted(maps.Keys(public)) {
		if examples[dir] == 0 {
			t.Errorf("package %s has no Example", dir)
		}
	}
}
