// Mayfly-faults runs real nodes under seeded faults and checks what their clients saw.
package main

import (
	"os"

	"github.com/mayfly/mayfly/cmd/internal/lab/faults"
)

func main() { os.Exit(faults.Main(os.Args[1:], os.Stdout, os.Stderr)) }
