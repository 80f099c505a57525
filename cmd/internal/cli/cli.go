// Package cli is the mayfly command line. Each subcommand is one file that
// registers a command; parsing, the environment, help, signals and the
// reporting of errors are the same for all.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
)

// A command is one subcommand of mayfly.
type command struct {
	name     string
	operands []string // names of its arguments after the flags; one in brackets may be left out, or with ... repeated
	summary  string   // one line for the list of commands
	about    string   // the top of its --help

	// declare adds the command's flags and returns what to run once they are parsed.
	declare func(*flags) action
}

// An action does a command's work. Its context ends on SIGINT or SIGTERM.
type action func(ctx context.Context, call invocation) error

type invocation struct {
	operands       []string
	stdout, stderr io.Writer
}

var commands = map[string]command{}

func register(c command) { commands[c.name] = c }

// A usageError is a mistake in the command line or the environment.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs mayfly with the given arguments and returns its exit status: 0, 1
// for a failure, or 2 for a command line that could not be understood.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	err := dispatch(ctx, args, invocation{stdout: stdout, stderr: stderr})
	if err == nil {
		return 0
	}
	_, _ = fmt.Fprintln(stderr, "mayfly:", strings.ReplaceAll(err.Error(), "\n", "; "))
	if errors.As(err, new(usageError)) {
		return 2
	}
	return 1
}

func dispatch(ctx context.Context, args []string, call invocation) error {
	if len(args) == 0 {
		return call.print(overview())
	}
	name, args := args[0], args[1:]
	switch name {
	case "help", "--help", "-h":
		if len(args) == 0 {
			return call.print(overview())
		}
		name, args = args[0], []string{"--help"}
	case "--version":
		name = "version"
	}
	c, ok := commands[name]
	if !ok {
		return usagef("unknown command %q (see mayfly --help)", name)
	}

	f := newFlags()
	run := c.declare(f)
	declareBorrowing(f)
	operands, err := f.parse(args)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return call.print(c.help(f))
	case err != nil:
		return usagef("%w (see mayfly %s --help)", err, name)
	case len(operands) > len(c.operands) && !strings.HasSuffix(strings.Join(c.operands, " "), "..."):
		return usagef("unexpected argument %q (see mayfly %s --help)", operands[len(c.operands)], name)
	case len(operands) < len(c.operands) && !strings.HasPrefix(c.operands[len(operands)], "["):
		return usagef("missing %s (see mayfly %s --help)", c.operands[len(operands)], name)
	}
	call.operands = operands
	err = run(ctx, call)
	if err != nil && f.explain != nil {
		return f.explain(err)
	}
	return err
}

func (call invocation) print(text string) error {
	_, err := io.WriteString(call.stdout, text)
	return err
}

func overview() string {
	text := "Mayfly is a replicated cache that speaks the Redis protocol.\n\n" +
		"Usage: mayfly COMMAND [flags]\n\nCommands:\n"
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		text += fmt.Sprintf("  %-10s %s\n", name, commands[name].summary)
	}
	return text + "\nStart with \"mayfly dev\". \"mayfly COMMAND --help\" describes a command.\n"
}

func (c command) help(f *flags) string {
	usage := slices.Concat([]string{"Usage: mayfly", c.name, "[flags]"}, c.operands)
	return strings.Join(usage, " ") + "\n\n" + c.about + "\n" + f.help()
}
