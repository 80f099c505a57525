package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// Main runs mayfly-bench with the given arguments and returns its exit status.
// Tables go to stdout and progress to stderr.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := execute(ctx, args, stdout, stderr); err != nil && !errors.Is(err, pflag.ErrHelp) {
		_, _ = fmt.Fprintln(stderr, "mayfly-bench:", err)
		return 1
	}
	return 0
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o := options{progress: stderr}
	flags := pflag.NewFlagSet("mayfly-bench", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.IntVar(&o.rounds, "rounds", 5, "how many times each system takes its turn")
	flags.Float64Var(&o.scale, "scale", 1, "multiplies the number of requests and keys; targets are meant for 1")
	flags.StringVar(&o.binary, "mayfly", "", "`PATH` of the binary to measure (default: build it from this repository)")
	flags.StringVar(&o.before, "before", "", "`PATH` of an earlier build, for the suite before (default: the same)")
	check := flags.Bool("check", false, "exit 1 if a target is missed")
	flags.Usage = func() { _, _ = io.WriteString(stdout, usage(flags)) }
	if err := flags.Parse(args); err != nil {
		return err
	}
	if o.rounds < 1 || !(o.scale > 0) {
		return errors.New("--rounds and --scale must be above 0")
	}
	chosen, err := choose(flags.Args())
	if err != nil {
		return err
	}
	redisVersion, err := exec.CommandContext(ctx, "redis-server", "--version").Output()
	if err != nil {
		return fmt.Errorf("find a Redis to compare with: %w", err)
	}
	redisName, _, _ := strings.Cut(strings.TrimSpace(string(redisVersion)), " sha=")

	dir, err := os.MkdirTemp("", "mayfly-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if o.binary == "" {
		o.binary, err = harness.Build(dir)
	} else {
		o.binary, err = filepath.Abs(o.binary) // servers run in a folder of their own
	}
	if err != nil {
		return err
	}
	o.before, err = filepath.Abs(cmp.Or(o.before, o.binary))
	if err != nil {
		return err
	}

	if _, err := fmt.Fprintf(stdout, "Medians of %d alternating runs at scale %g. %s/%s, %d cores, %s.\n",
		o.rounds, o.scale, runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), redisName); err != nil {
		return err
	}
	missed, err := report(ctx, chosen, o, stdout)
	if err == nil && *check && missed > 0 {
		return fmt.Errorf("targets missed: %d", missed)
	}
	return err
}

func report(ctx context.Context, chosen []suite, o options, stdout io.Writer) (missed int, err error) {
	for _, s := range chosen {
		all, err := s.measure(ctx, o)
		if err != nil {
			return 0, err
		}
		text, n, err := table(s.rows, all)
		if err != nil {
			return 0, err
		}
		missed += n
		if _, err := fmt.Fprintf(stdout, "\n## %s\n\n%s\n\n%s", s.name, s.about, text); err != nil {
			return 0, err
		}
	}
	return missed, nil
}

func suiteNames() []string { return slices.Sorted(maps.Keys(suites)) }

func choose(names []string) ([]suite, error) {
	if len(names) == 0 {
		names = suiteNames()
	}
	var chosen []suite
	for _, name := range names {
		s, ok := suites[name]
		if !ok {
			return nil, fmt.Errorf("unknown suite %q: there are %s", name, strings.Join(suiteNames(), ", "))
		}
		chosen = append(chosen, s)
	}
	return chosen, nil
}

func usage(flags *pflag.FlagSet) string {
	text := `Usage: mayfly-bench [flags] [SUITE...]

Run three Mayfly nodes and a Redis primary with two replicas in turn, on loopback, and print a
Markdown table for each suite (default: all). redis-server and redis-benchmark must be on PATH.
Data goes under TMPDIR, which should be on the disk that you mean to measure.

Suites:
`
	for _, name := range suiteNames() {
		text += fmt.Sprintf("  %-10s %s\n", name, suites[name].about)
	}
	return text + "\nFlags:\n" + flags.FlagUsages()
}
