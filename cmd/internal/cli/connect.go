package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/node"
)

// declareConnection adds the flags of a command that talks to a running node.
// The options never retry: a write that is sent again is a second write.
func declareConnection(f *flags) func() (*redis.Options, error) {
	g := f.group("Connection")
	addr := g.String("addr", "127.0.0.1:6379", "client `host:port` of any node")
	user := g.String("user", "", "the ACL `user`, if not the default one")
	password := declareSecret(f, g, "password", "the user's `password`")
	secure := g.Bool("tls", false, "connect with TLS")
	authority := g.String("cacert", "", "`file` of authorities to trust for TLS, instead of the system's")
	cert := g.String("cert", "", "`file` of a client certificate for TLS")
	key := g.String("key", "", "`file` of its key")

	var options *redis.Options
	f.explain = func(err error) error { return explainTLS(options, err) }
	return func() (*redis.Options, error) {
		options = &redis.Options{Addr: *addr, Username: *user, Password: *password,
			MaxRetries: -1, ReadTimeout: time.Minute, ContextTimeoutEnabled: true}
		described := f.node.base
		if local, ok := localAddr(cmp.Or(described.TLS.Listen, described.Listen)); ok && !g.Changed("addr") {
			options.Addr = local
		}
		if *password == "" && (*user == "" || *user == "default") {
			options.Password = f.node.settings()["requirepass"]
		}
		host, _, err := net.SplitHostPort(options.Addr)
		if err != nil {
			return nil, usagef("--addr: %w", err)
		}
		// Beside a TLS port there is a plain one, and an address that is given may be either.
		mayBePlain := g.Changed("tls") || (described.TLS.Listen != "" && g.Changed("addr"))
		borrowsTLS := described.TLS.CertFile != "" && (*secure || !mayBePlain)
		if *secure || *authority != "" || *cert != "" || borrowsTLS {
			options.TLSConfig, err = clientTLS(host, *authority, *cert, *key)
		}
		if err == nil && borrowsTLS {
			err = borrowTLS(options.TLSConfig, described.TLS, !g.Changed("addr"))
		}
		return options, err
	}
}

// borrowTLS fills in from a node's own files what the command's flags have left open.
func borrowTLS(config *tls.Config, files node.TLS, sameNode bool) error {
	if config.Certificates == nil && files.CACertFile != "" && cmp.Or(files.AuthClients, "yes") == "yes" {
		pair, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
		if err != nil {
			return fmt.Errorf("show the node's certificate, for want of --cert: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if config.RootCAs != nil {
		return nil
	}
	own, err := os.ReadFile(files.CertFile)
	if err != nil {
		return fmt.Errorf("trust the node's certificate, for want of --cacert: %w", err)
	}
	config.RootCAs, err = x509.SystemCertPool()
	if err != nil {
		config.RootCAs = x509.NewCertPool()
	}
	authorities, _ := os.ReadFile(files.CACertFile) // without them, only other nodes go unrecognised
	config.RootCAs.AppendCertsFromPEM(slices.Concat(own, []byte("\n"), authorities))
	// The certificate seldom names the loopback address, so the node is asked for by a name that it does have.
	if block, _ := pem.Decode(own); block != nil && sameNode {
		leaf, err := x509.ParseCertificate(block.Bytes)
		switch {
		case err != nil:
		case len(leaf.DNSNames) > 0:
			config.ServerName = strings.Replace(leaf.DNSNames[0], "*", "any", 1)
		case len(leaf.IPAddresses) > 0:
			config.ServerName = leaf.IPAddresses[0].String()
		}
	}
	return nil
}

// explainTLS finds out whether a node that hung up on a plain connection wanted TLS.
func explainTLS(options *redis.Options, failure error) error {
	hungUp := errors.Is(failure, io.EOF) || errors.Is(failure, syscall.ECONNRESET) || errors.Is(failure, syscall.EPIPE)
	if options == nil || options.TLSConfig != nil || !hungUp {
		return failure
	}
	var speaksTLS bool
	// The handshake ends at the sight of a certificate, so nothing is trusted and nothing is sent.
	probe := &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(tls.ConnectionState) error {
		speaksTLS = true
		return io.EOF
	}}
	_, _ = tls.DialWithDialer(&net.Dialer{Timeout: 2 * time.Second}, "tcp", options.Addr, probe)
	if !speaksTLS {
		return failure
	}
	return fmt.Errorf("%s is a TLS port: add --tls, or --cacert with the file of its authority", options.Addr)
}

// clientTLS takes file names, any of which may be empty.
func clientTLS(host, authority, cert, key string) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	if authority != "" {
		text, err := os.ReadFile(authority)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no certificate", authority)
		}
	}
	if cert != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
