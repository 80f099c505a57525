package node

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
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
	// Protocols lists the versions to offer, from TLSv1.2 and TLSv1.3. The default is both.
	Protocols string
	// Listen, if set, is where clients connect with TLS, in the form of Config.Listen. That is then a plain port.
	Listen string
	// AllowPlain makes every port but that of Listen take connections both with TLS and without.
	AllowPlain bool
}

// recheck is how often, at most, a handshake reads the files.
const recheck = time.Second

const defaultProtocols = "TLSv1.2 TLSv1.3"

// versions returns the lowest and the highest of Protocols.
func (t TLS) versions() (lowest, highest uint16, err error) {
	versions := map[string]uint16{"tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}
	var all []uint16
	for word := range strings.FieldsSeq(cmp.Or(strings.TrimSpace(t.Protocols), defaultProtocols)) {
		version, known := versions[strings.ToLower(word)]
		if !known {
			return 0, 0, fmt.Errorf("tls-protocols has %q: Mayfly offers only TLSv1.2 and TLSv1.3", word)
		}
		all = append(all, version)
	}
	return slices.Min(all), slices.Max(all), nil
}

func (t TLS) clientAuth() (tls.ClientAuthType, error) {
	switch {
	case t.AuthClients == "no" || (t.AuthClients == "" && t.CACertFile == ""):
		return tls.NoClientCert, nil
	case t.AuthClients != "" && t.AuthClients != "yes" && t.AuthClients != "optional":
		return 0, fmt.Errorf("tls-auth-clients is %q: it must be yes, optional or no", t.AuthClients)
	case t.CACertFile == "":
		return 0, errors.New("tls-auth-clients needs tls-ca-cert-file")
	case t.AuthClients == "optional":
		return tls.VerifyClientCertIfGiven, nil
	}
	return tls.RequireAndVerifyClientCert, nil
}

// certificates is nil if TLS is off.
type certificates struct {
	log *slog.Logger
	// These never change.
	auth       tls.ClientAuthType
	allowPlain bool
	listen     string

	mu      sync.Mutex
	checked time.Time
	loaded
}

type loaded struct {
	from    TLS
	files   [][]byte // as last read, whether or not they were sound
	current *tls.Config
	// ownExpiry and authorityExpiry are Unix times, or zero.
	ownExpiry, authorityExpiry int64
}

func loadCertificates(t TLS, log *slog.Logger) (*certificates, error) {
	_, _, badVersion := t.versions()
	auth, badAuth := t.clientAuth()
	c := &certificates{log: log, auth: auth, allowPlain: t.AllowPlain, listen: t.Listen, loaded: loaded{from: t}}
	var badFiles error
	switch {
	case t == (TLS{AuthClients: t.AuthClients, Protocols: t.Protocols}):
		c = nil
		if lowest, _, _ := t.versions(); lowest > tls.VersionTLS12 {
			badFiles = errors.New("tls-protocols has no effect, since TLS is off: give tls-cert-file")
		}
	case t.CertFile == "" || t.KeyFile == "":
		badFiles = errors.New("TLS needs both tls-cert-file and tls-key-file")
	default:
		badFiles = c.load()
	}
	return c, errors.Join(badVersion, badAuth, badFiles)
}

func (c *loaded) load() error {
	t := c.from
	files := make([][]byte, 3)
	for i, path := range []string{t.CertFile, t.KeyFile, t.CACertFile} {
		var err error
		files[i], err = os.ReadFile(path)
		if err != nil && path != "" {
			return fmt.Errorf("TLS: %w", err)
		}
		files[i] = bytes.TrimPrefix(files[i], []byte("\ufeff"))
	}
	if c.files != nil && slices.EqualFunc(files, c.files, bytes.Equal) {
		return nil
	}
	c.files = files
	pair, err := tls.X509KeyPair(files[0], files[1])
	if err != nil {
		return fmt.Errorf("TLS: %s with %s: %w", t.CertFile, t.KeyFile, err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: x509.NewCertPool()}
	config.MinVersion, config.MaxVersion, _ = t.versions() // loadCertificates reports that error
	if t.CACertFile != "" && !config.ClientCAs.AppendCertsFromPEM(files[2]) {
		return fmt.Errorf("TLS: %s holds no certificate", t.CACertFile)
	}
	c.current, c.ownExpiry, c.authorityExpiry = config, firstExpiry(files[0]), firstExpiry(files[2])
	return nil
}

func firstExpiry(file []byte) (first int64) {
	for block, rest := pem.Decode(file); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil && (first == 0 || cert.NotAfter.Unix() < first) {
			first = cert.NotAfter.Unix()
		}
	}
	return first
}

// latest returns what the files last held that was sound.
func (c *certificates) latest() loaded {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.checked) >= recheck {
		c.checked = time.Now()
		if err := c.load(); err != nil {
			c.log.Warn("keeping the old certificate", "error", err)
		}
	}
	return c.loaded
}

func (c *certificates) expiry() (own, authority int64) {
	if c == nil {
		return 0, 0
	}
	now := c.latest()
	return now.ownExpiry, now.authorityExpiry
}

// transport is what the ports take, apart from a pair of a plain one and a TLS one.
func (c *certificates) transport() transport {
	switch {
	case c == nil:
		return onlyPlain
	case c.allowPlain:
		return plainOrTLS
	}
	return onlyTLS
}

// canBecome reports whether the open ports would do for next.
func (c *certificates) canBecome(next *certificates) bool {
	if c == nil || next == nil {
		return c == next
	}
	return c.auth == next.auth && c.allowPlain == next.allowPlain && c.listen == next.listen
}

func (c *certificates) become(next *certificates) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.loaded = next.loaded
	}
}

// serverConfig asks for client certificates as configured, but no more strictly than most.
func (c *certificates) serverConfig(most tls.ClientAuthType) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config := c.latest().current.Clone()
		config.ClientAuth = min(c.auth, most)
		return config, nil
	}}
}
