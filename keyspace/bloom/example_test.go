package bloom_test

import (
	"fmt"

	"github.com/mayfly/mayfly/keyspace/bloom"
)

func Example() {
	layer := bloom.Layer{Capacity: 100, Rate: 0.01, BitsPerItem: 9.6, Probes: 7, Bytes: 128}
	filter := bloom.New(bloom.Shape{Layers: []bloom.Layer{layer}})

	filter.Add(nil, bloom.Hash{First: 17, Step: 101})
	fmt.Println(filter.Has(nil, bloom.Hash{First: 17, Step: 101}), filter.Has(nil, bloom.Hash{First: 17, Step: 5}))
	// Output: true false
}
