package node

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/mayfly/mayfly/node/internal/wire"
)

// listeners are a node's ports, apart from the peer port.
type listeners struct {
	clients        []net.Listener
	replica        []net.Listener // the read-only port, if there is one
	http, sentinel net.Listener   // sentinel may be nil
	certs          *certificates
	host           Host
	all            []net.Listener
}

func (ls *listeners) open(cfg *Config) (err error) {
	ls.host = cfg.Host
	ls.certs, err = loadCertificates(cfg)
	if err != nil {
		return err
	}
	for addr := range strings.SplitSeq(cfg.Listen, ",") {
		if addr == noTCP {
			continue
		}
		addr, optional := strings.CutPrefix(addr, "-")
		if l, err := ls.listen("clients", addr, tls.RequireAndVerifyClientCert); err == nil {
			ls.clients = append(ls.clients, l)
		} else if !optional {
			return err
		}
	}
	if cfg.UnixSocket != "" {
		l, err := listenUnix(cfg.UnixSocket, cfg.UnixSocketPerm)
		if err != nil {
			return err
		}
		ls.clients, ls.all = append(ls.clients, l), append(ls.all, l)
	}
	if len(ls.clients) == 0 {
		return errors.New("cannot listen for clients on any of " + cfg.Listen)
	}
	if cfg.ReplicaListen != "" {
		l, err := ls.listen("clients of a replica", cfg.ReplicaListen, tls.RequireAndVerifyClientCert)
		if err != nil {
			return err
		}
		ls.replica = append(ls.replica, l)
	}
	if cfg.SentinelListen != "" {
		ls.sentinel, err = ls.listen("Sentinel clients", cfg.SentinelListen, tls.RequireAndVerifyClientCert)
		if err != nil {
			return err
		}
	}
	// Health probes carry no certificate, so the site asks for one by route.
	ls.http, err = ls.listen("HTTP", cfg.HTTPListen, tls.VerifyClientCertIfGiven)
	return err
}

func (ls *listeners) listen(purpose, addr string, mostAuth tls.ClientAuthType) (net.Listener, error) {
	l, err := ls.host.listen(addr)
	if err != nil {
		return nil, fmt.Errorf("cannot listen for %s: %w", purpose, err)
	}
	if ls.certs != nil {
		l = wire.ListenTLS(l, ls.certs.serverConfig(mostAuth))
	}
	ls.all = append(ls.all, l)
	return l, nil
}

// port is the clients' TCP port, or zero if they have none.
func (ls *listeners) port() int {
	if addr, ok := ls.clients[0].Addr().(*net.TCPAddr); ok {
		return addr.Port
	}
	return 0
}

func (ls *listeners) certificateRequired() bool {
	return ls.certs != nil && ls.certs.auth == tls.RequireAndVerifyClientCert
}

func (ls *listeners) close() error {
	for _, l := range ls.all {
		_ = l.Close() // its server has closed it, if one was started
	}
	return nil
}
