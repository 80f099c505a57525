package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/mayfly/mayfly/cmd/internal/importer"
)

func init() {
	register(command{
		name:     "import",
		operands: []string{"[FILE]..."},
		summary:  "load an RDB file, or copy and follow a live Redis",
		about: `Check an RDB file, then load it into a running cluster. Its keys replace those of the same names.
FILE may be compressed with gzip, and - means standard input. Several files must be a
sharded cluster's scheduled backups, one of each shard.

With --from in place of FILE, attach to a live Redis as a replica and follow its writes. For a Redis
Cluster, name any node. Interrupt (Ctrl-C or SIGTERM) to cut over. If it ends in any other way, run it
again and it resumes.

During an import with --from or --replace, the cluster refuses all other writes, and backups.`,
		declare: declareImport,
	})
}

// declareCluster adds the flags that say how to reach a cluster, by any of its nodes.
func declareCluster(f *flags) func(invocation) (importer.Options, error) {
	connection := declareConnection(f)
	fallbacks := f.groups[len(f.groups)-1].StringSlice("fallback", nil,
		"`host:port,...` of other nodes, to use if that of --addr fails")
	return func(call invocation) (importer.Options, error) {
		first, err := connection()
		if err != nil {
			return importer.Options{}, err
		}
		o := importer.Options{Nodes: []*redis.Options{first}, Progress: call.stderr}
		others, err := alsoAt(first, *fallbacks)
		if err != nil {
			return o, usagef("--fallback: %w", err)
		}
		o.Nodes = append(o.Nodes, others...)
		return o, nil
	}
}

func declareImport(f *flags) action {
	both := f.group("Flags")
	replace := both.Bool("replace", false,
		"delete what the cluster holds; without this FILE is merged in, and --from refuses a cluster that has keys")
	abort := both.Bool("abort", false, "end an unfinished import that keeps other writes out; what it wrote stays")
	file := f.group("From a file")
	users := file.Bool("users", false, "restore a backup's users and passwords; with --replace, delete the others")
	settings := file.Bool("settings", false, "restore what CONFIG SET had given when the backup was taken")
	skip := file.Bool("skip-unreadable", false, "leave out, and name, each key of a module or with a damaged value")
	partial := file.Bool("partial", false, "accept a backup that has only one shard's keys")
	dryRun := file.Bool("dry-run", false, "only check the file, which needs no cluster")
	g := f.group("From a live Redis")
	from := g.String("from", "", "`URL` of the source: redis://[user:password@]host:port, "+
		"redis+sentinel://[user:password@]host:port,.../master, or either with rediss for TLS")
	verified := g.Bool("verify", false, "after the cut-over, compare every key of both sides")
	sourceFlags := declareServer(f, g, "from", "source").allowSentinel(f, g)
	cluster := declareCluster(f)

	return func(ctx context.Context, call invocation) error {
		o, err := cluster(call)
		if err != nil {
			return err
		}
		o.SkipUnreadable, o.Replace, o.Users, o.Settings = *skip, *replace, *users, *settings
		o.Partial = *partial
		var summary *importer.Summary
		switch start := time.Now(); {
		case *abort && (*from != "" || len(call.operands) > 0 || *dryRun):
			return usagef("--abort goes with none of FILE, --from and --dry-run")
		case *abort:
			name, err := importer.Abort(ctx, o)
			if err != nil {
				return err
			}
			return call.print(fmt.Sprintf("ended the import %q: the cluster takes writes, and may lack keys\n", name))
		case *from == "" && len(call.operands) == 0:
			return usagef("missing FILE or --from (see mayfly import --help)")
		case *from != "" && (len(call.operands) > 0 || *dryRun):
			return usagef("--from goes with neither FILE nor --dry-run")
		case *from != "" && (*skip || *users || *settings || *partial):
			return usagef("--skip-unreadable, --partial, --users and --settings go only with FILE")
		case *from != "":
			source, err := sourceFlags.parse(*from)
			if err != nil {
				return err
			}
			logging.Disable() // go-redis would print each failure to reach a Sentinel
			o.Sentinel = source.sentinel
			summary, err = importer.Follow(ctx, source.options, *replace, o)
			if err != nil {
				return err
			}
			err = call.print(fmt.Sprintf("cut over from %s: this run imported %v\n", source.options.Addr, summary))
			if err != nil || !*verified {
				return err
			}
			return compare(context.WithoutCancel(ctx), call, o.Nodes, source, "the source")
		case *verified:
			return usagef("--verify goes only with --from")
		case *dryRun:
			summary, err = importer.Check(ctx, call.operands, o)
			if err != nil {
				return err
			}
			return call.print(fmt.Sprintf("%s is sound, of RDB version %d: %v\n",
				strings.Join(call.operands, " + "), summary.Version, summary))
		default:
			summary, err = importer.File(ctx, call.operands, o)
			if err != nil {
				return err
			}
			return call.print(fmt.Sprintf("imported in %.1f s: %v\n", time.Since(start).Seconds(), summary))
		}
	}
}
