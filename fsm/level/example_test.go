package level_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/level"
)

// The entries decide the level, not the build. A snapshot begins with its format version, which
// is that level, so a cluster writes the old format until its last member has been upgraded.
func Example() {
	machine := fsm.New(fsm.Options{})
	for _, clusterLevel := range []uint32{level.One, level.Two} {
		if err := machine.Apply(&fsm.Entry{Time: 5000, Level: clusterLevel}); err != nil {
			log.Fatal(err)
		}
		var snapshot bytes.Buffer
		frozen := machine.Freeze()
		if err := frozen.Save(&snapshot); err != nil {
			log.Fatal(err)
		}
		frozen.Release()
		fmt.Println("format version", snapshot.Bytes()[0])
	}
	// Output:
	// format version 1
	// format version 2
}
