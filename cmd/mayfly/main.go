// Mayfly is a replicated cache that speaks the Redis protocol.
package main

import (
	"os"

	"github.com/mayfly/mayfly/cmd/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr)) }
