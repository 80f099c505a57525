package peer

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"net"
	"slices"
)

// keyRounds slows the guessing of a secret from a recorded handshake.
const keyRounds = 50_000

// Secrets are what a node proves and what it lets in. Nodes change their secret in three rounds, in each of
// which every pair can talk: all accept the new one, then all prove it, then all stop accepting the old.
type Secrets struct {
	// Own is the secret that the node proves. With none it dials in the clear, and lets in peers that do.
	Own string
	// Accepted is one more that a peer may prove.
	Accepted string
	// Optional lets in peers with no secret, though the node has one.
	Optional bool
}

func (s Secrets) acceptsPlain() bool { return s.Own == "" || s.Optional }

func (s Secrets) checkFor(ip net.IP, listen string) error {
	if s.acceptsPlain() && !ip.IsLoopback() {
		return fmt.Errorf("a cluster secret is required because the peer address %q is not on loopback", listen)
	}
	return nil
}

// Check reports whether a node could listen at the address with these secrets.
func (s Secrets) Check(listen string) error {
	addr, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return fmt.Errorf("peer address %q: %w", listen, err)
	}
	return s.checkFor(addr.IP, listen)
}

// keyring is derived from Secrets. It is replaced, never changed.
type keyring struct {
	Secrets
	tls *tls.Config // nil with no secret at all
	// public and gossip have a key for each secret, first that of the one which the node proves.
	public []ed25519.PublicKey
	gossip [][]byte
}

func newKeyring(s Secrets) (*keyring, error) {
	k := &keyring{Secrets: s}
	for _, secret := range []string{s.Own, s.Accepted} {
		if secret == "" {
			continue
		}
		if err := k.add(secret); err != nil {
			return nil, fmt.Errorf("derive keys from the cluster secret: %w", err)
		}
	}
	return k, nil
}

// add turns a secret into a key for gossip packets and a TLS identity.
// Every holder of the secret derives the same key pair.
func (k *keyring) add(secret string) error {
	master, err := pbkdf2.Key(sha256.New, secret, []byte("mayfly cluster secret"), keyRounds, sha256.Size)
	if err != nil {
		return err
	}
	keys, err := hkdf.Expand(sha256.New, master, "peer keys", ed25519.SeedSize+32)
	if err != nil {
		return err
	}
	private := ed25519.NewKeyFromSeed(keys[:ed25519.SeedSize])
	public := private.Public().(ed25519.PublicKey)
	k.public, k.gossip = append(k.public, public), append(k.gossip, keys[ed25519.SeedSize:])
	if k.tls != nil {
		return nil
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	k.tls = &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: private}},
		ClientAuth:   tls.RequireAnyClientCert,
		// There is no chain to verify: the key itself is pinned below.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !k.trusts(state.PeerCertificates[0]) {
				return errSecret
			}
			return nil
		},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
	return err
}

func (k *keyring) trusts(proof *x509.Certificate) bool {
	return slices.ContainsFunc(k.public, func(key ed25519.PublicKey) bool { return key.Equal(proof.PublicKey) })
}

// UseSecrets replaces the secret given to Listen. It must precede every dial, and Serve.
func (n *Net) UseSecrets(s Secrets) error {
	if err := s.checkFor(n.tcp.Addr().(*net.TCPAddr).IP, n.tcp.Addr().String()); err != nil {
		return err
	}
	if s == n.keys.Load().Secrets {
		return nil
	}
	keys, err := newKeyring(s)
	if err == nil {
		n.keys.Store(keys)
	}
	return err
}

// ChangeSecrets replaces the secrets of a running node, and hangs up on peers that proved one which it has dropped.
func (n *Net) ChangeSecrets(s Secrets) error {
	old := n.keys.Load()
	if s == old.Secrets {
		return nil
	}
	// Gossip is told once whether to encrypt, and whether to insist on it.
	if s.Own == "" || old.Own == "" || s.Optional != old.Optional {
		return errors.New("turning a cluster secret on or off takes a restart")
	}
	keys, err := newKeyring(s)
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.keys.Store(keys)
	for c := range n.open {
		if c.proof != nil && !keys.trusts(c.proof) {
			_ = c.tcp.Close() // its owner finds out
		}
	}
	return nil
}

// noteProof records what the peer has proved. The secrets may have changed during the handshake.
func (n *Net) noteProof(c *Conn, proof *x509.Certificate) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	c.proof = proof
	if !n.keys.Load().trusts(proof) {
		return errSecret
	}
	return nil
}

// GossipKeys returns the keys that open gossip packets, and whether the first
// is to seal them, and whether packets in the clear are let in.
func (n *Net) GossipKeys() (keys [][]byte, seal, acceptPlain bool) {
	k := n.keys.Load()
	return k.gossip, k.Own != "", k.acceptsPlain()
}
