package zset_test

import (
	"fmt"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// Members are kept in order of score, and Range reads them by rank.
func Example() {
	editor := zset.Edit(keyspace.Entry{}, zset.Options{Entries: 128, Value: 64})
	defer editor.Close()
	editor.Put([]byte("ada"), 30)
	editor.Put([]byte("bob"), 10)
	editor.Put([]byte("eve"), 20)

	for member, score := range zset.Of(editor.Entry()).Range(0, 2, false) {
		fmt.Printf("%s %g\n", member, score)
	}
	// Output:
	// bob 10
	// eve 20
}
