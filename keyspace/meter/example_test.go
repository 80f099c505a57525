package meter_test

import (
	"fmt"

	"github.com/mayfly/mayfly/keyspace/meter"
)

// Past its limit a meter stops a command by a panic, unless the command has begun to change things.
func Example() {
	run := func(commit bool) {
		defer func() { fmt.Println("stopped:", recover() == meter.Exhausted{}) }()
		var m meter.Meter
		m.Start(10 * meter.Visit)
		if commit {
			m.Commit()
		}
		m.ChargeEach(11, meter.Visit)
	}
	run(false)
	run(true)
	// Output:
	// stopped: true
	// stopped: false
}
