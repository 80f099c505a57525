package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

func init() {
	register(command{
		name:     "check",
		operands: []string{"[FILE]"},
		summary:  "check a node's configuration without starting it",
		about: `Read the config file, flags and environment as "mayfly serve" would, with the files of secrets,
users and certificates that they name. List every error, and exit 1 if there is one. It opens no
port and no data folder, so it can run beside the node.`,
		declare: declareCheck,
	})
}

func declareCheck(f *flags) action {
	s := declareServeFlags(f)
	f.goesOn = true
	return func(_ context.Context, call invocation) error {
		cfg, err := s.nodeConfig(io.Discard)
		err = errors.Join(f.problems, err, cfg.Check())
		var report strings.Builder
		if len(s.file.ignored) > 0 {
			fmt.Fprintf(&report, "warning: no effect in Mayfly: %s\n", strings.Join(s.file.ignored, " "))
		}
		for _, note := range f.overruled {
			fmt.Fprintf(&report, "warning: %s\n", note)
		}
		if err == nil {
			return call.print(report.String() + "The configuration is valid.\n")
		}
		lines := strings.Split(err.Error(), "\n")
		for _, line := range lines {
			fmt.Fprintf(&report, "error: %s\n", line)
		}
		return errors.Join(call.print(report.String()), fmt.Errorf("errors in the configuration: %d", len(lines)))
	}
}
