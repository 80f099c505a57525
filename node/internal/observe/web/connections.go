package web

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"
)

// maxHeaderBytes bounds what a client can make the port hold before it has shown a password.
const maxHeaderBytes = 32 << 10

// connections keeps the port within its share of the file descriptors. A new
// connection takes the place of the one that has been still for longest. Refusing
// it would let a few silent clients fail every health probe.
type connections struct {
	limit int

	mu      sync.Mutex
	changed map[net.Conn]time.Time // when each connection last began or ended a request
}

// track is the server's ConnState. The loop that accepts waits for it.
func (cs *connections) track(conn net.Conn, state http.ConnState) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	_, open := cs.changed[conn]
	switch {
	case state == http.StateNew:
		if len(cs.changed) >= cs.limit {
			cs.closeStillest()
		}
		cs.changed[conn] = time.Now()
	case state == http.StateClosed || state == http.StateHijacked:
		delete(cs.changed, conn)
	case open:
		cs.changed[conn] = time.Now()
	}
}

func (cs *connections) closeStillest() {
	var stillest net.Conn
	for conn, changed := range cs.changed {
		if stillest == nil || changed.Before(cs.changed[stillest]) {
			stillest = conn
		}
	}
	delete(cs.changed, stillest)
	if secure, ok := stillest.(*tls.Conn); ok {
		stillest = secure.NetConn() // TLS's own Close may wait for the client
	}
	_ = stillest.Close() // it fails only if already closed
}
