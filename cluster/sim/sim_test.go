package sim

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

const clientIP, serverIP = "127.0.1.1", "127.0.1.2"

// A pair is one stream between two hosts, over links that take 10 ms.
type pair struct {
	*Network
	server    *Host
	near, far net.Conn
}

func connect(t *testing.T) pair {
	p := pair{Network: NewNetwork(1)}
	p.SetUsual(Link{Delay: 10 * time.Millisecond})
	p.server = p.Host(serverIP)
	listener, err := p.server.Listen(&net.TCPAddr{Port: 1})
	if err != nil {
		t.Fatal(err)
	}
	p.near, err = p.Host(clientIP).Dial(t.Context(), serverIP+":1")
	if err != nil {
		t.Fatal(err)
	}
	p.far, _ = listener.Accept()
	return p
}

func TestWhatAReaderSees(t *testing.T) {
	send := func(c net.Conn) { _, _ = c.Write([]byte("x")) }
	for name, c := range map[string]struct {
		act   func(pair)
		want  error
		after time.Duration
	}{
		"bytes":   {func(p pair) { send(p.far) }, nil, 10 * time.Millisecond},
		"nothing": {func(pair) {}, os.ErrDeadlineExceeded, time.Second},
		"a kill":  {func(p pair) { p.server.Kill() }, io.EOF, 10 * time.Millisecond},
		"a reset": {func(p pair) { p.Reset(clientIP, serverIP) }, syscall.ECONNRESET, 0},
		"a loss": {func(p pair) {
			p.SetLink(serverIP, clientIP, Link{Loss: 1})
			send(p.far)
		}, nil, retransmission},
		"a cut": {func(p pair) {
			p.SetLink(serverIP, clientIP, Link{Cut: true})
			send(p.far)
			time.AfterFunc(500*time.Millisecond, func() { p.Mend(serverIP, clientIP) })
		}, nil, 510 * time.Millisecond},
		"a cut the other way": {func(p pair) {
			p.SetLink(clientIP, serverIP, Link{Cut: true})
			send(p.far)
		}, nil, 10 * time.Millisecond},
		"a power cut": {func(p pair) {
			p.server.CutPower()
			send(p.near)
		}, os.ErrDeadlineExceeded, time.Second},
		"a power cut, and a new process": {func(p pair) {
			p.server.CutPower()
			send(p.near)
			time.AfterFunc(500*time.Millisecond, func() { p.Host(serverIP) })
		}, io.EOF, 510 * time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := connect(t)
			began := time.Now()
			_ = p.near.SetDeadline(began.Add(time.Second))
			c.act(p)
			if _, err := p.near.Read(make([]byte, 1)); !errors.Is(err, c.want) || time.Since(began) != c.after {
				t.Errorf("%s: got %v after %v, want %v after %v", name, err, time.Since(began), c.want, c.after)
			}
		})
	}
}

func TestWriterWaitsForItsReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := connect(t)
		_ = p.near.SetWriteDeadline(time.Now().Add(time.Second))
		if n, err := p.near.Write(make([]byte, 2*window)); n != window || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("wrote %d bytes: %v", n, err)
		}
		_ = p.near.SetWriteDeadline(time.Time{})
		go func() {
			_, _ = p.near.Write(make([]byte, 2*window))
			_ = p.near.Close()
		}()
		if n, err := io.Copy(io.Discard, p.far); n != 3*window || err != nil {
			t.Errorf("read %d bytes: %v", n, err)
		}
	})
}

func TestClockThatStandsStillHoldsItsTimers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, began := NewClock(), time.Now()
		fired := c.After(time.Second)
		c.SetRate(0)
		time.Sleep(time.Minute)
		c.SetRate(1)
		if took := (<-fired).Sub(began).Round(time.Millisecond); took != time.Minute+time.Second {
			t.Errorf("fired after %v", took)
		}
		c.SetOffset(time.Hour)
		if ahead := time.Until(c.Wall()); ahead != time.Hour {
			t.Errorf("the wall clock is %v ahead", ahead)
		}
	})
}
