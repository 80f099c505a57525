package once_test

import (
	"bytes"
	"context"
	"io"
	"log"
	"log/slog"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/node"
)

const anyPort = "127.0.0.1:0"

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func startNode() (addr string, stop func()) {
	dir, err := os.MkdirTemp("", "mayfly-once-")
	must(err)
	n, err := node.Start(node.Config{Dir: dir, Listen: anyPort, HTTPListen: anyPort, PeerListen: anyPort,
		Fsync: "never", Logger: slog.New(slog.DiscardHandler)})
	must(err)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	must(n.WaitReady(ctx))
	return n.Addr(), func() {
		must(n.Close())
		must(os.RemoveAll(dir))
	}
}

// A fault is what a proxy does with the first request that has its word.
type fault func(client, server net.Conn, request []byte)

// loseReply waits until the node has begun to answer, and hangs up.
func loseReply(client, server net.Conn, request []byte) {
	_, _ = server.Write(request)
	_, _ = server.Read(make([]byte, 1))
	_ = client.Close()
}

// proxy stands for a node that fails once.
type proxy struct {
	listener net.Listener
	struck   atomic.Bool
}

func startProxy(addr, word string, strike fault) *proxy {
	listener, err := net.Listen("tcp", anyPort)
	must(err)
	p := &proxy{listener: listener}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, addr, []byte(word), strike)
		}
	}()
	return p
}

func (p *proxy) serve(client net.Conn, addr string, word []byte, strike fault) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	request := make([]byte, 1<<16)
	for {
		relayed := make(chan struct{})
		go func() {
			defer close(relayed)
			_, _ = io.Copy(client, server)
		}()
		n, err := client.Read(request)
		for err == nil && (!bytes.Contains(request[:n], word) || p.struck.Swap(true)) {
			_, _ = server.Write(request[:n])
			n, err = client.Read(request)
		}
		if err != nil {
			return
		}
		// The client has had all its earlier replies, so the relay is idle and can be stopped.
		_ = server.SetReadDeadline(time.Now())
		<-relayed
		_ = server.SetReadDeadline(time.Time{})
		strike(client, server, request[:n])
	}
}

func (p *proxy) Addr() string { return p.listener.Addr().String() }

func (p *proxy) Close() { must(p.listener.Close()) }
