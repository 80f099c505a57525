package cli

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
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

	return func() (*redis.Options, error) {
		host, _, err := net.SplitHostPort(*addr)
		if err != nil {
			return nil, usagef("--addr: %w", err)
		}
		options := &redis.Options{Addr: *addr, Username: *user, Password: *password,
			MaxRetries: -1, ReadTimeout: time.Minute, ContextTimeoutEnabled: true}
		if *secure || *authority != "" || *cert != "" {
			options.TLSConfig, err = clientTLS(host, *authority, *cert, *key)
		}
		return options, err
	}
}

// clientTLS takes file names, any of which may be empty.
func clientTLS(host, authority, cert, key string) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	if authority != "" {
		pem, err := os.ReadFile(authority)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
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
