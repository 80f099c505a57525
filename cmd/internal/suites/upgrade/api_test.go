//go:build integration

package upgrade

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/mayfly/mayfly/"

// publicPackages loads the packages that another module can import, from the module in dir.
func publicPackages(t *testing.T, dir string) (packages []*types.Package) {
	out, err := output(dir, nil, "go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}",
		"./cluster/...", "./expire/...", "./fsm/...", "./keyspace/...", "./node/...")
	must(t, err)
	files := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(files[path])
	})
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if strings.HasPrefix(path, module) && !strings.Contains(path, "/internal/") {
			p, err := loader.Import(path)
			must(t, err)
			packages = append(packages, p)
		}
	}
	return packages
}

// spelling holds the public name of each internal type that is exported by an alias.
type spelling map[*types.TypeName]string

// of writes a type as a user of the module would, and without the names of parameters.
func (s spelling) of(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if name, aliased := s[t.Obj()]; aliased {
			return name
		}
	case *types.Pointer:
		return "*" + s.of(t.Elem())
	case *types.Slice:
		return "[]" + s.of(t.Elem())
	case *types.Map:
		return "map[" + s.of(t.Key()) + "]" + s.of(t.Elem())
	case *types.Signature:
		return fmt.Sprintf("func%s %s, variadic %t", s.of(t.Params()), s.of(t.Results()), t.Variadic())
	case *types.Tuple:
		var each []string
		for v := range t.Variables() {
			each = append(each, s.of(v.Type()))
		}
		return "(" + strings.Join(each, ", ") + ")"
	}
	return types.TypeString(types.Unalias(t), (*types.Package).Name)
}

// describe adds what a program can depend on in a type: its fields and methods, and for an
// interface, that it has no others.
func (s spelling) describe(api map[string]string, name string, t types.Type) {
	if types.Comparable(t) {
		api["== on "+name] = "allowed"
	}
	receiver := types.Type(types.NewPointer(t))
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		api[name] = "a struct"
		for field := range underlying.Fields() {
			if field.Exported() {
				api[name+"."+field.Name()] = s.of(field.Type())
			}
		}
	case *types.Interface:
		receiver = t
		api[name] = fmt.Sprint("an interface of ", underlying.NumMethods(), " methods")
	default:
		api[name] = s.of(underlying)
	}
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() {
			api[name+"."+method.Obj().Name()] = s.of(method.Type())
		}
	}
}

// exportedAPI describes each exported name, field and method of the module in dir.
func exportedAPI(t *testing.T, dir string) map[string]string {
	objects, s := map[string]types.Object{}, spelling{}
	for _, p := range publicPackages(t, dir) {
		for _, name := range p.Scope().Names() {
			object := p.Scope().Lookup(name)
			if !object.Exported() {
				continue
			}
			objects[p.Name()+"."+name] = object
			named, isNamed := types.Unalias(object.Type()).(*types.Named)
			_, isType := object.(*types.TypeName)
			if isType && isNamed && strings.Contains(named.String(), "/internal/") {
				s[named.Obj()] = p.Name() + "." + name
			}
		}
	}
	api := map[string]string{}
	for name, object := range objects {
		if _, isType := object.(*types.TypeName); isType {
			s.describe(api, name, types.Unalias(object.Type()))
		} else {
			api[name] = s.of(object.Type())
		}
	}
	return api
}

// TestAliasedTypesKeepTheirShape covers what .ci/apidiff cannot. That tool does not look
// through an alias, and many exported types are aliases of internal ones.
func TestAliasedTypesKeepTheirShape(t *testing.T) {
	previous, current := exportedAPI(t, previousSource(t)), exportedAPI(t, root)
	if previous["fsm.Client.Started"] == "" {
		t.Fatal("the methods behind the alias fsm.Client were not found")
	}
	for _, name := range slices.Sorted(maps.Keys(previous)) {
		if current[name] != previous[name] {
			t.Errorf("%s was %q, and is %q", name, previous[name], current[name])
		}
	}
}
