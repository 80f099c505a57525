// Mayfly-bench measures Mayfly beside Redis and prints a Markdown table.
package main

import (
	"os"

	"github.com/mayfly/mayfly/cmd/internal/lab/bench"
)

func main() { os.Exit(bench.Main(os.Args[1:], os.Stdout, os.Stderr)) }
