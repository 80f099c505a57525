package expire_test

import (
	"fmt"
	"time"

	"github.com/mayfly/mayfly/expire"
	"github.com/mayfly/mayfly/keyspace"
)

// A planner only names the keys that are due. The leader then removes them through the log.
func ExampleFinder() {
	keys := keyspace.New(1)
	for name, deadline := range map[string]keyspace.Deadline{"first": 1000, "second": 2000, "later": 9000} {
		keys.DB(0).Put([]byte(name), keyspace.Entry{Type: keyspace.String, Packed: []byte("v"), Deadline: deadline})
	}

	const now, workers = 5000, 1
	budget := expire.Budget{Keys: 100, Bytes: 4096, Clock: time.Now, Until: time.Now().Add(time.Minute)}
	var finder expire.Finder
	plan := finder.Plan(keys, now, expire.Range{To: keyspace.Shards}, workers, budget)
	for _, key := range plan.Keys {
		fmt.Printf("%s is due\n", key.Name)
	}
	fmt.Println(keys.DB(0).Len(), "keys are still stored")
	// Output:
	// first is due
	// second is due
	// 3 keys are still stored
}
