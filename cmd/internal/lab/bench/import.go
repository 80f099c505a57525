package bench

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace"
)

func init() {
	importing := func(label string, keys int) trial {
		return trial{label, func(r *run) error { return r.importKeys(label, r.scaled(keys)) }}
	}
	register(suite{
		name: "import",
		about: "mayfly import of 16-byte keys with 32-byte values into three nodes, the check included; " +
			"and the importer's highest RssAnon.",
		trials: []trial{importing("1M keys", 1_000_000), importing("10M keys", 10_000_000)},
		rows: []row{
			{"Import 1M keys", "s", "1M keys time", "", target{atMost: 15, absolute: true}},
			{"Import 10M keys", "s", "10M keys time", "1M keys time", target{atMost: 11}},
			{"Importer's memory for 10M keys", "MiB", "10M keys memory", "1M keys memory", target{atMost: 1.25}},
		},
	})
}

func writeSmallKeys(path string, keys int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := rdb.NewWriter(file, rdb.OldestVersion)
	for i := 0; i < keys && err == nil; i++ {
		name := fmt.Appendf(nil, "key:%012d", i)
		err = w.Key(&rdb.Key{Name: name},
			&rdb.Value{
				Type: keyspace.String, Len: 2 * len(name),
				Elements: slices.Values([]rdb.Element{{Data: name}, {Data: name}}),
			})
	}
	return errors.Join(err, w.Close(), file.Close())
}

func (r *run) importKeys(label string, keys int) error {
	path := filepath.Join(r.lab.Dir(), "keys.rdb")
	if err := writeSmallKeys(path, keys); err != nil {
		return err
	}
	c, err := r.lab.StartCluster(3)
	if err != nil {
		return err
	}
	importer, start := r.lab.Mayfly("import", "import", "--addr", c.Nodes[0].Addr, path), time.Now()
	if err := importer.Start(); err != nil {
		return err
	}
	var peak int64
	for ; importer.Running() && r.ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if bytes, err := importer.AnonymousMemory(); err == nil { // it may just have ended
			peak = max(peak, bytes)
		}
	}
	took := time.Since(start)
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if err := importer.Wait(); err != nil {
		return fmt.Errorf("%w: %s", err, importer.Output())
	}
	if n, err := c.Nodes[1].Client().DBSize(r.ctx).Result(); n != int64(keys) {
		return fmt.Errorf("the cluster holds %d of %d keys (%v)", n, keys, err)
	}
	r.record(label+" time", took.Seconds())
	r.record(label+" memory", float64(peak)/(1<<20))
	return nil
}
