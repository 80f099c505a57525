package fsmtest_test

import (
	"bufio"
	"fmt"
	"log"
	"strings"

	"github.com/mayfly/mayfly/fsm/fsmtest"
)

// A reply is shown exactly, with its kind of null.
func ExampleReadReply() {
	reply, err := fsmtest.ReadReply(bufio.NewReader(strings.NewReader("*3\r\n$2\r\nhi\r\n:7\r\n$-1\r\n")))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply)
	// Output: ["hi", 7, (nil)]
}
