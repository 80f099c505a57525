package document_test

import (
	"fmt"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/document"
)

func Example() {
	root, _ := document.Parse(nil, []byte(`{"name": "Ada", "visits": 1}`))
	entry := document.WithRoot(keyspace.Entry{}, root)

	_, rank := document.Root(entry).Find(nil, []byte("visits"))
	editor := document.Edit(entry)
	if err := editor.Set(document.Location{rank}, document.Parsed{Value: document.NewInt(2)}); err != nil {
		fmt.Println(err)
	}
	fmt.Printf("%s\n", document.Root(editor.Entry()).Append(nil))
	// Output: {"name":"Ada","visits":2}
}
