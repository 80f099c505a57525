package sim_test

import (
	"context"
	"fmt"
	"io"
	"net"

	"github.com/mayfly/mayfly/cluster/sim"
)

func ExampleNetwork() {
	network := sim.NewNetwork(1)
	server, client := network.Host("127.0.1.1"), network.Host("127.0.1.2")
	listener, _ := server.Listen(&net.TCPAddr{Port: 7379})
	near, _ := client.Dial(context.Background(), "127.0.1.1:7379")
	far, _ := listener.Accept()

	_, _ = io.WriteString(near, "this arrives")
	network.SetLink("127.0.1.2", "127.0.1.1", sim.Link{Cut: true})
	_, _ = io.WriteString(near, ", and so does this, late")
	client.Kill()
	network.Mend("127.0.1.2", "127.0.1.1")

	received, _ := io.ReadAll(far)
	fmt.Println(string(received))
	// Output: this arrives, and so does this, late
}
