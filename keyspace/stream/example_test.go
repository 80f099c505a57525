package stream_test

import (
	"fmt"

	"github.com/mayfly/mayfly/keyspace/stream"
)

// Entries that are added in one millisecond differ in the second part of their ID.
func Example() {
	var s stream.Stream
	for _, reading := range []string{"19", "21"} {
		id, _ := s.NextID(5000) // fails only once the IDs have run out
		s.Append(id, [][]byte{[]byte("celsius"), []byte(reading)}, stream.Limits{Entries: 100, Bytes: 4096})
	}

	for entry := range s.All() {
		for field, value := range entry.Fields {
			fmt.Printf("%s %s %s\n", entry.ID, field, value)
		}
	}
	// Output:
	// 5000-0 celsius 19
	// 5000-1 celsius 21
}
