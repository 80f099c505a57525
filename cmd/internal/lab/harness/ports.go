package harness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come in blocks from below the range that Linux and macOS use for port
// 0 and for outgoing connections, so the kernel never hands one to somebody
// else while its node is down. The first port of a block is its lock: the lab
// listens there until it closes or its program dies.
const (
	firstPort  = 10000
	blockPorts = 16
	blocks     = 1000
)

// Ports reserves n consecutive loopback ports, free for both TCP and UDP,
// until the lab closes. It returns the first.
func (l *Lab) Ports(n int) (int, error) {
	if n >= blockPorts {
		return 0, fmt.Errorf("cannot reserve %d consecutive ports: the limit is %d", n, blockPorts-1)
	}
	for _, block := range rand.Perm(blocks) {
		base := firstPort + block*blockPorts
		lock, err := net.Listen("tcp", Loopback(base))
		if err != nil {
			continue
		}
		if portsFree(base+1, n) {
			l.own(lock)
			return base + 1, nil
		}
		_ = lock.Close()
	}
	return 0, errors.New("no free block of loopback ports")
}

// Loopback returns the address of a port on 127.0.0.1.
func Loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func portsFree(first, n int) bool {
	// A child forked during the probe would hold its sockets until it execs.
	starting.Lock()
	defer starting.Unlock()
	for port := first; port < first+n; port++ {
		tcp, err := net.Listen("tcp", Loopback(port))
		if err != nil {
			return false
		}
		_ = tcp.Close()
		udp, err := net.ListenPacket("udp", Loopback(port))
		if err != nil {
			return false
		}
		_ = udp.Close()
	}
	return true
}
