package blob_test

import (
	"fmt"

	"github.com/mayfly/mayfly/keyspace/blob"
)

// A write past the end pads with zeros, as SETRANGE does. A clone does not see it.
func Example() {
	b := blob.From([]byte("hello"))
	before := b.Clone().(*blob.Blob)
	b.WriteAt([]byte("world"), 6)

	fmt.Printf("%q\n", b.AppendRange(nil, 0, b.Len()))
	fmt.Printf("%q\n", before.AppendRange(nil, 0, before.Len()))
	// Output:
	// "hello\x00world"
	// "hello"
}
