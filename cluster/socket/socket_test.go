package socket

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"
)

func pair(t *testing.T) (near, far *Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	dialed, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = dialed.Close(), accepted.Close() })
	return New(dialed), New(accepted)
}

func TestWriteLargerThanTheBuffersArrivesWhole(t *testing.T) {
	near, far := pair(t)
	sent := make([]byte, 32<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	written := make(chan error, 1)
	go func() {
		_, err := near.Write(sent)
		written <- errors.Join(err, near.Close())
	}()
	got, err := io.ReadAll(far)
	if err := errors.Join(err, <-written); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("read %d of %d bytes, or other ones: %v", len(got), len(sent), err)
	}
}

func TestDeadlinesHold(t *testing.T) {
	near, _ := pair(t)
	if err := near.SetDeadline(time.Now()); err != nil {
		t.Fatal(err)
	}
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("Read: %v", err)
	}
	if _, err := near.Write([]byte("late")); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("Write: %v", err)
	}
}

func TestQuietEndsWhenThePeerHangsUp(t *testing.T) {
	near, far := pair(t)
	if !near.Quiet() {
		t.Fatal("a new connection is not quiet")
	}
	_ = far.Close()
	if _, err := near.Read(make([]byte, 1)); err != io.EOF || near.Quiet() {
		t.Errorf("after the peer closed: Read gives %v, and Quiet %v", err, near.Quiet())
	}
}
