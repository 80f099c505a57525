// Package faults is the fault test. It runs real nodes behind a network of its
// own, harms them as a seed dictates while clients work, and then checks what
// the clients saw against Mayfly's promises.
package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

type options struct {
	binary, keep string
	reads        string
	verbose      bool
	noDedup      bool
	faults       []fault
	soak         time.Duration
	print        func(format string, args ...any)
}

// Main runs mayfly-faults with the given arguments and returns its exit status.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := execute(ctx, args, stdout); err != nil && !errors.Is(err, pflag.ErrHelp) {
		_, _ = fmt.Fprintln(stderr, "mayfly-faults:", err)
		return 1
	}
	return 0
}

func execute(ctx context.Context, args []string, stdout io.Writer) error {
	o := options{print: log.New(stdout, "", 0).Printf}
	flags := pflag.NewFlagSet("mayfly-faults", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	first := flags.Uint64("seed", 1, "the first seed")
	count := flags.Int("seeds", 1, "how many seeds to run, counting up")
	parallel := flags.Int("parallel", 4, "how many seeds run at once")
	names := flags.StringSlice("faults", nil, "`names` of the faults to choose from (default: all but blackout)")
	flags.DurationVar(&o.soak, "soak", 0,
		"keep one cluster going for this long, and check that its memory and disk stay flat (Linux only)")
	flags.StringVar(&o.reads, "reads", "linearizable", "the nodes' read `mode`; with local the test should fail")
	flags.BoolVar(&o.noDedup, "no-dedup", false, "let nodes apply a resent write twice; the test should fail")
	flags.BoolVar(&o.verbose, "verbose", false, "print each fault as it begins and ends")
	flags.StringVar(&o.keep, "keep", os.TempDir(), "`folder` under which a failed seed's logs and history are kept")
	flags.StringVar(&o.binary, "mayfly", "",
		"`path` of a binary built with -tags faults (default: build it from this repository)")
	flags.Usage = func() { o.print("%s", usage(flags)) }
	err := flags.Parse(args)
	switch {
	case err != nil:
		return err
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case *count < 1 || *parallel < 1:
		return errors.New("--seeds and --parallel must be above 0")
	case o.reads != "linearizable" && o.reads != "local":
		return fmt.Errorf("--reads must be linearizable or local, not %q", o.reads)
	case o.soak < 0 || o.soak > 0 && (*count > 1 || slices.Contains(*names, "blackout")):
		return errors.New("--soak takes a positive time, one seed and no blackout")
	}
	o.faults, err = chooseFaults(*names)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "mayfly-faults-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if o.binary == "" {
		o.binary, err = harness.BuildWithFaults(dir)
	} else {
		o.binary, err = filepath.Abs(o.binary) // nodes run in a folder of their own
	}
	if err != nil {
		return err
	}
	return runSeeds(ctx, o, *first, *count, *parallel)
}

func chooseFaults(names []string) ([]fault, error) {
	if len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(allFaults), func(f fault) bool { return f.onRequest }), nil
	}
	var chosen []fault
	for _, name := range names {
		i := slices.IndexFunc(allFaults, func(f fault) bool { return f.name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown fault %q: --help lists them", name)
		}
		chosen = append(chosen, allFaults[i])
	}
	return chosen, nil
}

func runSeeds(ctx context.Context, o options, first uint64, count, parallel int) error {
	var mu sync.Mutex
	var failed []uint64
	total := tally{}
	var trials errgroup.Group
	trials.SetLimit(parallel)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		trials.Go(func() error {
			t, start := &trial{options: o, seed: first + uint64(i)}, time.Now()
			err := t.run(ctx)
			mu.Lock()
			defer mu.Unlock()
			for name, n := range t.tally {
				total[name] += n
			}
			if len(t.samples) >= leastSamples {
				for q, s := range quarters(t.samples) {
					o.print("quarter %d: %v", q+1, s)
				}
			}
			if err == nil {
				o.print("seed %d ok: %d requests acknowledged in %.1f s",
					t.seed, t.tally["requests "+string(acked)], time.Since(start).Seconds())
			} else if ctx.Err() == nil {
				failed = append(failed, t.seed)
				o.print("seed %d FAILED: %s", t.seed, strings.ReplaceAll(err.Error(), "\n", "\n    "))
			}
			return ctx.Err()
		})
	}
	err := errors.Join(trials.Wait(), ctx.Err())
	o.print("\n%v", total)
	slices.Sort(failed)
	if len(failed) > 0 {
		return fmt.Errorf("%d of %d seeds failed: %v; --seed N runs one again", len(failed), count, failed)
	}
	return err
}

func usage(flags *pflag.FlagSet) string {
	text := `Usage: mayfly-faults [flags]

Run a cluster of real nodes on loopback, under concurrent clients and seeded faults, and check what
the clients saw. A seed takes about 10 s. It fixes the faults and the clients' choices, not their timing.

Faults:
`
	for _, f := range allFaults {
		text += fmt.Sprintf("  %-10s %s\n", f.name, f.about)
	}
	return text + "\nFlags:\n" + flags.FlagUsages()
}
