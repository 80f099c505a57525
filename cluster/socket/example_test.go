package socket_test

import (
	"fmt"
	"io"
	"log"
	"net"

	"github.com/mayfly/mayfly/cluster/socket"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	defer func() { check(listener.Close()) }()
	client, err := net.Dial("tcp", listener.Addr().String())
	check(err)
	defer func() { check(client.Close()) }()
	accepted, err := listener.Accept()
	check(err)

	// Offer never waits, so a server can try a reply at once and queue only what is left.
	server := socket.New(accepted)
	reply := []byte("+PONG\r\n")
	left := reply[server.Offer(reply):]
	check(server.Close())

	got, err := io.ReadAll(client)
	check(err)
	fmt.Printf("%q, %d bytes left\n", got, len(left))
	// Output: "+PONG\r\n", 0 bytes left
}
