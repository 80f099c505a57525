package resp_test

import (
	"fmt"

	"github.com/mayfly/mayfly/fsm/resp"
)

// A command writes its reply once, and the Writer picks the client's protocol.
func ExampleWriter() {
	for _, resp3 := range []bool{false, true} {
		w := resp.Writer{RESP3: resp3}
		w.Map(1)
		w.BulkString("score")
		w.Double(1.5)
		fmt.Printf("%q\n", w.Buf)
	}
	// Output:
	// "*2\r\n$5\r\nscore\r\n$3\r\n1.5\r\n"
	// "%1\r\n$5\r\nscore\r\n,1.5\r\n"
}

func ExampleSplitLine() {
	words, ok := resp.SplitLine([]byte(`SET greeting "hello\tworld"`))
	fmt.Printf("%q %v\n", words, ok)
	// Output: ["SET" "greeting" "hello\tworld"] true
}
