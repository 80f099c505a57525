package set_test

import (
	"fmt"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/set"
)

// A set changes its encoding as members are added, under the names that Redis uses.
func Example() {
	editor := set.Edit(keyspace.Entry{}, set.Limits{Integers: 512, Entries: 2, Value: 64})
	defer editor.Release()
	for _, member := range []string{"7", "red", "green"} {
		editor.Add([]byte(member))
		fmt.Println(set.Len(editor.Entry()), set.Encoding(editor.Entry()))
	}
	fmt.Println(set.Has(editor.Entry(), []byte("red")))
	// Output:
	// 1 intset
	// 2 listpack
	// 3 hashtable
	// true
}
