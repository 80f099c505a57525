package list_test

import (
	"fmt"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/list"
)

// An editor makes the entry to store, and Of reads one.
func Example() {
	editor := list.Edit(keyspace.Entry{}, 128)
	defer editor.Close()
	editor.Push([]byte("second"))
	editor.Push([]byte("third"))
	editor.Insert(0, []byte("first"))

	for element := range list.Of(editor.Entry()).All() {
		fmt.Printf("%s\n", element)
	}
	// Output:
	// first
	// second
	// third
}
