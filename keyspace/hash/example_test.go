package hash_test

import (
	"fmt"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/hash"
)

// An editor makes the entry to store, which carries the earliest deadline of any field.
func Example() {
	editor := hash.Edit(keyspace.Entry{}, hash.Limits{Entries: 128, Value: 64})
	defer editor.Release()
	editor.Set(hash.Field{Name: []byte("name"), Value: []byte("Ada")})
	editor.Set(hash.Field{Name: []byte("code"), Value: []byte("4711"), Deadline: 5000})
	entry := editor.Entry()

	for field := range hash.All(entry) {
		fmt.Printf("%s is %s\n", field.Name, field.Value)
	}
	fmt.Println("a field is due at", entry.FieldDeadline)
	// Output:
	// name is Ada
	// code is 4711
	// a field is due at 5000
}
