package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/cmd/internal/importer"
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/node"
)

func init() {
	register(command{
		name:     "backup",
		operands: []string{"FILE"},
		summary:  "save the data, users and settings as an RDB file",
		about: `Save the cluster's data, users and settings as an RDB file, from any node and without pausing it.
The file has every shard, each at one moment. Redis and Valkey load it, and "mayfly import" restores
it. Only its owner can read it. For standard output, give - as FILE.`,
		declare: declareBackup,
	})
}

const skipModulesHelp = "leave out, and name, each JSON document and Bloom filter, for a server without their modules"

func declareBackup(f *flags) action {
	var out importer.Output
	g := f.group("Flags")
	g.IntVar(&out.Version, "rdb-version", 0, "write this `version`, 9 to 12, instead of the lowest that holds the data")
	g.BoolVar(&out.Gzip, "gzip", false, "compress the file, as a FILE that ends in .gz does too")
	g.BoolVar(&out.NoUsers, "no-users", false, "leave out the users, and so the hashes of their passwords")
	g.BoolVar(&out.SkipModules, "skip-modules", false, skipModulesHelp)
	g = f.group("From a stopped node")
	dir := g.String("from-dir", "", "read the data folder at this `path`, instead of asking a running node")
	acceptDamage := g.Bool("accept-damage", false,
		"go on if its log is cut short, or its state differs from the majority's")
	skip := g.UintSlice("skip-entry", nil, "leave out the commands of the log entry with this `index`; may be repeated")
	connection := declareCluster(f)

	return func(ctx context.Context, call invocation) error {
		o, err := connection(call)
		if err != nil {
			return err
		}
		out.Path, out.Stdout = call.operands[0], call.stdout
		name := out.Path
		if name == importer.StandardStream {
			name, call.stdout = "to standard output", call.stderr
		}
		var summary *importer.Summary
		switch {
		case *dir == "" && (*acceptDamage || len(*skip) > 0):
			return usagef("--accept-damage and --skip-entry go only with --from-dir")
		case *dir == "":
			summary, err = importer.Backup(ctx, out, o)
		case out.Version != 0 && (out.Version < rdb.OldestVersion || out.Version > rdb.NewestVersion):
			return usagef("--rdb-version must be from %d to %d", rdb.OldestVersion, rdb.NewestVersion)
		default:
			folder := cluster.Recovery{Dir: *dir}
			for _, index := range *skip {
				folder.Skip = append(folder.Skip, uint64(index))
			}
			summary, err = backUpStopped(ctx, folder, *acceptDamage, out, o)
		}
		if err != nil {
			return err
		}
		return call.print(fmt.Sprintf("saved %s, of RDB version %d: %v\n", name, summary.Version, summary))
	}
}

func backUpStopped(ctx context.Context, folder cluster.Recovery, acceptDamage bool, out importer.Output,
	o importer.Options,
) (*importer.Summary, error) {
	machine, found, err := node.ReadStopped(ctx, folder)
	if err != nil {
		return nil, err
	}
	notes := fmt.Sprintf("the log ends at term %d, index %d, written %s\n",
		found.Term, found.Index, found.Written.UTC().Format(time.RFC3339))
	var flaw error
	if found.Diverged {
		flaw = cluster.ErrDiverged
	} else if found.Damage != nil {
		flaw = fmt.Errorf("the log cannot be read past entry %d: %w", found.Index, found.Damage)
	}
	if flaw != nil && !acceptDamage {
		return nil, fmt.Errorf("%w: use another node's folder, or add --accept-damage if none is left", flaw)
	} else if flaw != nil {
		notes += fmt.Sprintf("warning: %v\n", flaw)
	}
	for _, skipped := range found.Skipped {
		notes += describeSkipped(skipped)
	}
	_, _ = fmt.Fprint(o.Progress, notes) // the backup matters more than its commentary
	return importer.BackupOf(ctx, machine, out, o)
}

// declareSchedule adds the flags with which a node takes backups by itself.
func declareSchedule(f *flags, b *node.Backups) {
	g := f.group("Scheduled backups")
	g.StringVar(&b.Dir, "backup-dir", "", "`path` of a folder in which this node saves backups; off by default")
	g.Func("backup-every", "`time` between them, such as 30m or 24h (default 1h)", func(text string) (err error) {
		b.Every, err = time.ParseDuration(text)
		if err != nil || b.Every < time.Second {
			return errors.New("it must be a time of at least 1s, with a unit such as s, m or h")
		}
		return nil
	})
	g.Func("backup-keep", "delete all but this node's newest `n` (default 24)", func(text string) (err error) {
		b.Keep, err = strconv.Atoi(text)
		if err != nil || b.Keep < 1 {
			return errors.New("it must be a number of at least 1")
		}
		return nil
	})
	g.BoolVar(&b.Gzip, "backup-gzip", false, "compress them")
}
