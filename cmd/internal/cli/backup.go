package cli

import (
	"context"
	"fmt"

	"github.com/mayfly/mayfly/cmd/internal/importer"
)

func init() {
	register(command{
		name:     "backup",
		operands: []string{"FILE"},
		summary:  "save the data as an RDB file",
		about: `Save the cluster's data at one moment as an RDB file, from any node and without pausing it.
Redis and Valkey load the file, and "mayfly import" restores it.`,
		declare: declareBackup,
	})
}

func declareBackup(f *flags) action {
	version := f.group("Flags").Int("rdb-version", 0,
		"write this `version`, 9 to 12, instead of the lowest that holds the data")
	cluster := declareCluster(f)
	return func(ctx context.Context, call invocation) error {
		o, err := cluster(call)
		if err != nil {
			return err
		}
		summary, err := importer.Backup(ctx, call.operands[0], *version, o)
		if err != nil {
			return err
		}
		return call.print(fmt.Sprintf("saved %s, of RDB version %d: %v\n", call.operands[0], summary.Version, summary))
	}
}
