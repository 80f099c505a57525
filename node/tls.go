package node

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
)

// TLS names the files for TLS on the client, Sentinel and HTTP ports. They are
// read again when they change, so a certificate is renewed with no restart.
type TLS struct {
	CertFile, KeyFile string
	// CACertFile holds the authorities that sign client certificates.
	CACertFile string
	// AuthClients is "yes", "optional" or "no": whether clients must show a
	// certificate. It defaults to "yes" if there is a CACertFile.
	AuthClients string
}

// recheck is how often, at most, a handshake reads the files.
const recheck = time.Second

type certificates struct {
	cfg  *Config
	auth tls.ClientAuthType

	mu      sync.Mutex
	checked time.Time
	files   [][]byte // as last read, whether or not they were sound
	current *tls.Config
}

// loadCertificates returns nil if TLS is off.
func loadCertificates(cfg *Config) (*certificates, error) {
	t := cfg.TLS
	if t.CertFile == "" && t.KeyFile == "" && t.CACertFile == "" {
		return nil, nil
	}
	c := &certificates{cfg: cfg}
	switch {
	case t.CertFile == "" || t.KeyFile == "":
		return nil, errors.New("TLS needs both tls-cert-file and tls-key-file")
	case t.AuthClients == "no" || (t.AuthClients == "" && t.CACertFile == ""):
	case t.AuthClients != "" && t.AuthClients != "yes" && t.AuthClients != "optional":
		return nil, fmt.Errorf("tls-auth-clients is %q: it must be yes, optional or no", t.AuthClients)
	case t.CACertFile == "":
		return nil, errors.New("tls-auth-clients needs tls-ca-cert-file")
	case t.AuthClients == "optional":
		c.auth = tls.VerifyClientCertIfGiven
	default:
		c.auth = tls.RequireAndVerifyClientCert
	}
	return c, c.load()
}

func (c *certificates) load() error {
	t := c.cfg.TLS
	files := make([][]byte, 3)
	for i, path := range []string{t.CertFile, t.KeyFile, t.CACertFile} {
		var err error
		files[i], err = os.ReadFile(path)
		if err != nil && path != "" {
			return fmt.Errorf("TLS: %w", err)
		}
	}
	if slices.EqualFunc(files, c.files, bytes.Equal) {
		return nil
	}
	c.files = files
	pair, err := tls.X509KeyPair(files[0], files[1])
	if err != nil {
		return fmt.Errorf("TLS: %s with %s: %w", t.CertFile, t.KeyFile, err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12,
		ClientCAs: x509.NewCertPool()}
	if t.CACertFile != "" && !config.ClientCAs.AppendCertsFromPEM(files[2]) {
		return fmt.Errorf("TLS: %s holds no certificate", t.CACertFile)
	}
	c.current = config
	return nil
}

// serverConfig asks for client certificates as configured, but no more strictly than most.
func (c *certificates) serverConfig(most tls.ClientAuthType) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if time.Since(c.checked) >= recheck {
			c.checked = time.Now()
			if err := c.load(); err != nil {
				c.cfg.Logger.Warn("keeping the old certificate", "error", err)
			}
		}
		config := c.current.Clone()
		config.ClientAuth = min(c.auth, most)
		return config, nil
	}}
}
