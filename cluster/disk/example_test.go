package disk_test

import (
	"fmt"
	"syscall"

	"github.com/mayfly/mayfly/cluster/disk"
)

// full is the real disk, with no room for another file.
type full struct{ disk.OS }

func (full) Create(string) (disk.File, error) { return nil, syscall.ENOSPC }

// A test changes one call, and gives the result to a node as cluster.Config.Disk.
func Example() {
	var d disk.Disk = full{}
	_, err := d.Create("node.json.tmp")
	fmt.Println(err)
	// Output: no space left on device
}
