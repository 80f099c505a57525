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
	cluster        net.Listener   // speaks Redis Cluster, and may be nil
	// secure is the first of clients that is meant for TLS, or nil. advertised is the one that Sentinel names.
	secure, advertised net.Listener
	certs              *certificates
	host               Host
	all                []net.Listener
}

func (ls *listeners) open(cfg *Config) (err error) {
	ls.host = cfg.Host
	ls.certs, err = loadCertificates(cfg.TLS, cfg.Logger)
	if err != nil {
		return err
	}
	usual := ls.certs.transport()
	first := usual
	if cfg.TLS.Listen != "" && usual == onlyTLS {
		first = onlyPlain
	}
	ls.clients, err = ls.listenAtEach(cfg.Listen, first)
	if err != nil {
		return err
	}
	if first != onlyPlain && len(ls.clients) > 0 {
		ls.secure = ls.clients[0]
	}
	if cfg.TLS.Listen != "" {
		more, err := ls.listenAtEach(cfg.TLS.Listen, onlyTLS)
		if err != nil {
			return err
		} else if len(more) == 0 {
			return errors.New("cannot listen for TLS clients on any of " + cfg.TLS.Listen)
		}
		ls.clients, ls.secure = append(ls.clients, more...), more[0]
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
	ls.advertised = ls.clients[0]
	if usual == onlyTLS && ls.secure != nil {
		ls.advertised = ls.secure // Sentinel's clients have TLS
	}
	if cfg.ReplicaListen != "" {
		l, err := ls.listen("clients of a replica", cfg.ReplicaListen, usual, tls.RequireAndVerifyClientCert)
		if err != nil {
			return err
		}
		ls.replica = append(ls.replica, l)
	}
	if cfg.ClusterListen != "" {
		ls.cluster, err = ls.listen("cluster clients", cfg.ClusterListen, usual, tls.RequireAndVerifyClientCert)
		if err != nil {
			return err
		}
	}
	if cfg.SentinelListen != "" {
		ls.sentinel, err = ls.listen("Sentinel clients", cfg.SentinelListen, usual, tls.RequireAndVerifyClientCert)
		if err != nil {
			return err
		}
	}
	// Health probes carry no certificate, so the site asks for one by route.
	ls.http, err = ls.listen("HTTP", cfg.HTTPListen, usual, tls.VerifyClientCertIfGiven)
	return err
}

// transport is what a port takes.
type transport int

const (
	onlyPlain transport = iota
	onlyTLS
	plainOrTLS
)

func (ls *listeners) listenAtEach(list string, t transport) (opened []net.Listener, err error) {
	for addr := range strings.SplitSeq(list, ",") {
		if addr == noTCP {
			continue
		}
		addr, optional := strings.CutPrefix(addr, "-")
		if l, err := ls.listen("clients", addr, t, tls.RequireAndVerifyClientCert); err == nil {
			opened = append(opened, l)
		} else if !optional {
			return nil, err
		}
	}
	return opened, nil
}

func (ls *listeners) listen(purpose, addr string, t transport, mostAuth tls.ClientAuthType) (net.Listener, error) {
	l, err := ls.host.listen(addr)
	if err != nil {
		return nil, fmt.Errorf("cannot listen for %s: %w", purpose, err)
	}
	switch t {
	case onlyTLS:
		l = wire.ListenTLS(l, ls.certs.serverConfig(mostAuth))
	case plainOrTLS:
		l = wire.ListenEither(l, ls.certs.serverConfig(mostAuth))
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
	return ls.certs.transport() == onlyTLS && ls.certs.auth == tls.RequireAndVerifyClientCert
}

func (ls *listeners) close() error {
	for _, l := range ls.all {
		_ = l.Close() // its server has closed it, if one was started
	}
	return nil
}
