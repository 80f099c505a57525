package wire

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/fsm/resp"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw " + what)
		}
	}
}

func dial(t *testing.T, addr string) net.Conn {
	t.Helper()
	c, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	return c
}

func TestLargestAccountIsEvictedFirst(t *testing.T) {
	memory, evicted := limitedTo(1000), make(chan string, 4)
	open := func(name string, bytes int) *Account {
		a := memory.open(func(int) { evicted <- name })
		a.Add(State, bytes)
		return a
	}
	protected, large, small := open("protected", 500), open("large", 300), open("small", 100)
	protected.NoEvict.Store(true)
	if !small.Add(Input, 150) || <-evicted != "large" || memory.Used() != 750 {
		t.Fatalf("growing a small account left %d bytes", memory.Used())
	}
	if large.Add(State, -300) || memory.Used() != 750 {
		t.Errorf("an evicted account changed the total to %d", memory.Used())
	}
	if small.Add(Input, 300) || <-evicted != "small" {
		t.Error("the largest account was not refused its own growth")
	}
	if !protected.Add(Input, 5000) || memory.Evicted.Load() != 2 {
		t.Error("an account was evicted in spite of NoEvict")
	}
	protected.close()
	if memory.Used() != 0 {
		t.Errorf("%d bytes are left", memory.Used())
	}
}

func TestHandshakeCountsAsMemory(t *testing.T) {
	memory := limitedTo(100 << 10)
	c := dial(t, serve(t, ListenTLS(listen(t), new(tls.Config)), mirrorPort(memory)))
	// Three records of a ClientHello that announces 65,000 bytes.
	record := append([]byte{22, 3, 1, 0x40, 0, 1, 0, 0xfd, 0xe8}, make([]byte, 0x4000-4)...)
	_, _ = c.Write(bytes.Repeat(record, 3)) // the server may close first
	eventually(t, "an eviction", func() bool { return memory.Evicted.Load() == 1 })
}

func TestSilentHandshakeTimesOut(t *testing.T) {
	client, server := net.Pipe()
	defer func() { _ = client.Close() }()
	s := Server{port: mirrorPort(limitedTo(0))}
	if s.newConn(tls.Server(server, new(tls.Config))).handshake(time.Millisecond) {
		t.Error("the handshake succeeded")
	}
}

func TestConnectionWaitsForASocket(t *testing.T) {
	port := mirrorPort(limitedTo(0))
	port.Sockets = make(chan struct{}, 1)
	open := port.Open
	opened := make(chan *Conn, 3)
	port.Open = func(c *Conn) (Handler, error) {
		opened <- c
		return open(c)
	}
	addr := serve(t, listen(t), port)
	first := dial(t, addr)
	served := <-opened
	dial(t, addr)
	dial(t, addr) // still waiting when the server closes
	_, _ = first.Write([]byte("a\r\n"))
	if _, err := first.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	_ = first.Close()
	<-opened
	if !served.Memory.closed.Load() {
		t.Error("a second connection was opened beside the first")
	}
}

// Large pushes share their bytes between clients, and small ones are packed beside them.
func TestPushesArriveWholeAndLeaveTheMessageAlone(t *testing.T) {
	client, server := net.Pipe()
	s := Server{port: mirrorPort(limitedTo(0))}
	out := s.newConn(server).Out
	out.authenticated.Store(true)
	source := []byte(strings.Repeat("0123456789", resp.ChunkBytes))
	original := bytes.Clone(source)
	var want []byte
	for _, held := range []bool{false, true} {
		if held {
			out.Hold()
		}
		const chunk = resp.ChunkBytes
		for _, n := range []int{5, chunk + 1, 7, 3 * chunk, chunk, 4*chunk + 9, 3} {
			out.Push(source[:n])
			want = append(want, source[:n]...)
		}
	}
	go out.close()
	got, err := io.ReadAll(client)
	if err != nil || !bytes.Equal(got, want) || !bytes.Equal(source, original) {
		t.Errorf("got %d bytes of %d, or other ones: %v", len(got), len(want), err)
	}
}
