package manual

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"strings"
	"testing"
)

const module = "github.com/mayfly/mayfly/"

// standIns declare what constants take from the standard library. Checking the real packages would take seconds.
var standIns = map[string]string{
	"time": `package time
		type Duration int64
		const Nanosecond, Microsecond, Millisecond, Second, Minute, Hour Duration = 1, 1e3, 1e6, 1e9, 60e9, 3600e9`,
	"math": `package math
		const MaxInt32, MaxUint32, MaxInt, MaxInt64 = 1<<31 - 1, 1<<32 - 1, 1<<63 - 1, 1<<63 - 1`,
}

// source is the repository's Go code, less its tests. It reaches what no import
// can: the unexported names of internal packages.
type source struct {
	positions *token.FileSet
	folders   map[string][]*ast.File
	checked   map[string]*types.Package // by import path
}

func parseSource(t *testing.T) *source {
	s := &source{token.NewFileSet(), map[string][]*ast.File{}, map[string]*types.Package{}}
	parse := func(folder, name, text string) {
		file, err := parser.ParseFile(s.positions, name, text, parser.ParseComments|parser.SkipObjectResolution)
		must(t, err)
		s.folders[folder] = append(s.folders[folder], file)
	}
	for _, name := range files(t, ".go") {
		if !strings.HasSuffix(name, "_test.go") {
			parse(path.Dir(name), name, read(t, name))
		}
	}
	for name, text := range standIns {
		parse(name, name, text)
	}
	return s
}

// Import works out the declarations of one of our packages. Whatever depends on
// another module stays unknown, which is why errors are passed over.
func (s *source) Import(importPath string) (*types.Package, error) {
	if done := s.checked[importPath]; done != nil {
		return done, nil
	}
	parsed := s.folders[strings.TrimPrefix(importPath, module)]
	if parsed == nil {
		return nil, errors.New("not in this module")
	}
	config := types.Config{Importer: s, IgnoreFuncBodies: true, Error: func(error) {}}
	checked, _ := config.Check(importPath, s.positions, parsed, nil)
	checked.MarkComplete()
	s.checked[importPath] = checked
	return checked, nil
}
