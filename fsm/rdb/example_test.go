package rdb_test

import (
	"fmt"
	"log"
	"slices"

	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace"
)

// A value goes to and from the payload of DUMP and RESTORE as plain elements.
func Example() {
	members := []rdb.Element{{Data: []byte("bob"), Score: 10}, {Data: []byte("ada"), Score: 30}}
	payload := rdb.AppendPayload(nil, &rdb.Value{Type: keyspace.ZSet, Len: 2, Elements: slices.Values(members)})
	if !rdb.Intact(payload) {
		log.Fatal("the payload is damaged")
	}

	err := rdb.ReadPayload(payload, func(piece *rdb.Value, _ bool) error {
		for member := range piece.Elements {
			fmt.Printf("%s %g\n", member.Data, member.Score)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// bob 10
	// ada 30
}
