package node

import (
	"runtime/debug"
	"strings"
)

const (
	modulePath = "github.com/mayfly/mayfly"
	// sourceVersion is the version of a build that Go knows none for, as one outside a git clone.
	sourceVersion = "0.1.0"
)

// Version is this build's version. A release sets it with the linker. Otherwise it is
// the version of the module, which Go takes from the tag or the commit that it builds.
var Version string

func init() {
	if Version == "" {
		build, _ := debug.ReadBuildInfo() // nil if there is none
		Version = moduleVersion(build)
	}
}

// moduleVersion also looks among the dependencies, for a program that embeds a node.
func moduleVersion(build *debug.BuildInfo) string {
	if build == nil {
		return sourceVersion
	}
	for _, module := range append(build.Deps, &build.Main) {
		version, known := strings.CutPrefix(module.Version, "v")
		if module.Path == modulePath && module.Replace == nil && known {
			return version
		}
	}
	return sourceVersion
}
