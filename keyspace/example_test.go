package keyspace_test

import (
	"fmt"

	"github.com/mayfly/mayfly/keyspace"
)

// A keyspace has no clock. It keeps deadlines in order, and the caller says what time it is.
func Example() {
	keys := keyspace.New(1)
	db := keys.DB(0)
	db.Put([]byte("name"), keyspace.Entry{Type: keyspace.String, Packed: []byte("Ada")})
	db.Put([]byte("session"), keyspace.Entry{Type: keyspace.String, Packed: []byte("token"), Deadline: 5000})

	fmt.Println("next deadline:", keys.NextDue())
	fmt.Println("due at 4000:", db.CountDue(4000))
	fmt.Println("due at 6000:", db.CountDue(6000))
	// Output:
	// next deadline: 5000
	// due at 4000: 0
	// due at 6000: 1
}

// A view keeps the keys as they were, while writes go on.
func ExampleKeyspace_Freeze() {
	keys, name := keyspace.New(1), []byte("name")
	keys.DB(0).Put(name, keyspace.Entry{Type: keyspace.String, Packed: []byte("Ada")})
	view := keys.Freeze()
	defer view.Release()
	keys.DB(0).Delete(name)

	err := view.Each(func(db int, key []byte, e keyspace.Entry) error {
		fmt.Printf("database %d: %s is %s\n", db, key, e.Packed)
		return nil
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output: database 0: name is Ada
}
