package node

import (
	"runtime/debug"
	"testing"
)

func TestModuleVersion(t *testing.T) {
	program := debug.Module{Path: "example.com/program", Version: "v7.0.0"}
	tagged := debug.Module{Path: modulePath, Version: "v1.2.3"}
	replaced := debug.Module{Path: modulePath, Version: "v1.2.3", Replace: &debug.Module{Path: "../mayfly"}}
	for name, c := range map[string]struct {
		build *debug.BuildInfo
		want  string
	}{
		"installed at a tag": {&debug.BuildInfo{Main: tagged}, "1.2.3"},
		"outside a clone": {
			&debug.BuildInfo{Main: debug.Module{Path: modulePath, Version: "(devel)"}}, sourceVersion,
		},
		"embedded":        {&debug.BuildInfo{Main: program, Deps: []*debug.Module{&tagged}}, "1.2.3"},
		"replaced":        {&debug.BuildInfo{Main: program, Deps: []*debug.Module{&replaced}}, sourceVersion},
		"without modules": {nil, sourceVersion},
	} {
		if got := moduleVersion(c.build); got != c.want {
			t.Errorf("%s: the version is %q, want %q", name, got, c.want)
		}
	}
}
