package glob_test

import (
	"fmt"

	"github.com/mayfly/mayfly/fsm/glob"
)

func ExampleMatch() {
	for _, key := range []string{"user:7:name", "user:x:name", "user:7"} {
		fmt.Println(key, glob.Match("user:[0-9]:*", key))
	}
	// Output:
	// user:7:name true
	// user:x:name false
	// user:7 false
}
