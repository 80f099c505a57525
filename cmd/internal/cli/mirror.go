package cli

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/mayfly/mayfly/cmd/internal/mirror"
)

func init() {
	register(command{
		name:    "mirror",
		summary: "keep a Redis, or another Mayfly, equal to the cluster",
		about: `Copy all the cluster's keys and functions to a target, and then each change as it happens.
Name every node with --addr and --fallback, so that the loss of one costs no second copy.
The nodes of a sharded cluster are found from any one.

To cut over, stop the writes and interrupt (Ctrl-C or SIGTERM): it catches up and compares every key.
If it ends in any other way, run it again and it resumes.`,
		declare: declareMirror,
	})
}

func declareMirror(f *flags) action {
	g := f.group("The target")
	to := g.String("to", "", "`URL` of the target: redis://[user:password@]host:port, or rediss:// for TLS")
	fallbacks := g.StringSlice("to-fallback", nil,
		"`host:port,...` of the target's other nodes, to use if that one fails")
	replace := g.Bool("replace", false,
		"overwrite and delete what the target holds, instead of refusing one that has keys")
	skipVerify := g.Bool("skip-verify", false, "cut over without comparing the keys")
	skipModules := g.Bool("skip-modules", false, skipModulesHelp)
	targetFlags := declareServer(f, g, "to", "target")
	cluster := declareCluster(f)

	return func(ctx context.Context, call invocation) error {
		if *to == "" {
			return usagef("missing --to (see mayfly mirror --help)")
		}
		target, err := targetFlags.parse(*to)
		if err != nil {
			return err
		}
		if target.options.DB != 0 {
			return usagef("--to names a database, but a mirror copies each database to that of the same number")
		}
		others, err := alsoAt(target.options, *fallbacks)
		if err != nil {
			return usagef("--to-fallback: %w", err)
		}
		o, err := cluster(call)
		if err != nil {
			return err
		}
		logging.Disable() // go-redis would print each failure to reach a node
		summary, err := mirror.Run(ctx, mirror.Options{
			Nodes: o.Nodes, Targets: append([]*redis.Options{target.options}, others...),
			Replace: *replace, SkipVerify: *skipVerify, SkipModules: *skipModules, Progress: call.stderr,
		})
		if err != nil {
			return err
		}
		return call.print(fmt.Sprintf("cut over to %s: %s\n", target.options.Addr, summary))
	}
}
