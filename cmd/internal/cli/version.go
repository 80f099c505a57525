package cli

import (
	"context"
	"fmt"
	"runtime"

	"github.com/mayfly/mayfly/node"
)

func init() {
	register(command{
		name:    "version",
		summary: "print the version",
		about:   "Print the version of Mayfly, the Go release that built it and its platform.",
		declare: func(*flags) action { return printVersion },
	})
}

func printVersion(_ context.Context, call invocation) error {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	return call.print(fmt.Sprintf("mayfly %s (%s %s)\n", node.Version, runtime.Version(), platform))
}
