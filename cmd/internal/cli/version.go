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
	return call.print(fmt.Sprintf("mayfly %s (%s %s/%s)\n", node.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH))
}
