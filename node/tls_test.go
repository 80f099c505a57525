package node_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/node"
)

// certify writes a new self-signed certificate, and returns a client that
// trusts it and also shows it.
func certify(t *testing.T, certFile, keyFile string) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	must(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	must(t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{pair}}
	config.RootCAs.AddCert(pair.Leaf)
	return config
}

func TestTLS(t *testing.T) {
	t.Parallel()
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	client := certify(t, cert, key)
	n := ready(t, start(t, node.Config{TLS: node.TLS{CertFile: cert, KeyFile: key, CACertFile: cert}}))
	pings := func(config *tls.Config) bool {
		c, err := tls.Dial("tcp", n.Addr(), config)
		if err != nil {
			return false
		}
		_, _ = c.Write([]byte("PING\r\n")) // a refusal shows in the read
		return wrap(t, c).read() == "PONG"
	}
	status := func(config *tls.Config, path string) int {
		web := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
		response, err := web.Get("https://" + n.HTTPAddr() + path)
		must(t, err)
		must(t, response.Body.Close())
		return response.StatusCode
	}

	secure, err := tls.Dial("tcp", n.Addr(), client)
	must(t, err)
	c, value := wrap(t, secure), strings.Repeat("v", 1<<20)
	c.expect("SET k "+value, "OK")
	c.expect("GET k", `"`+value+`"`)
	c.expect("BLPOP none 0.01", "(nil array)")
	anonymous := &tls.Config{RootCAs: client.RootCAs}
	if pings(anonymous) || dial(t, n.Addr()).do("PING") == "PONG" {
		t.Error("a client with no certificate was served")
	}
	probe, refused, scrape := status(anonymous, "/readyz"), status(anonymous, "/metrics"), status(client, "/metrics")
	if probe != 200 || refused != 403 || scrape != 200 {
		t.Errorf("HTTP gave %d for a probe, %d for metrics with no certificate and %d with one", probe, refused, scrape)
	}

	renewed := certify(t, cert, key)
	eventually(t, "the new certificate", func() bool { return pings(renewed) })
	c.expect("PING", "PONG")
}
