package peer

import (
	"bufio"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"time"

	"github.com/mayfly/mayfly/cluster/socket"
)

// Each side opens with the magic, the protocol version and whether it has a secret.
const (
	magic            = "MFLY"
	protocolVersion  = 1
	handshakeTimeout = 3 * time.Second
	// keyRounds slows the guessing of a secret from a recorded handshake.
	keyRounds = 50_000
)

// A mismatch is a difference in configuration that only an operator can put right.
type mismatch string

func (m mismatch) Error() string { return string(m) }

const (
	errSecret    mismatch = "the cluster secret differs between this node and a peer"
	errVersion   mismatch = "a peer speaks another version of the peer protocol"
	errCluster   mismatch = "a peer belongs to another cluster"
	errNotMayfly mismatch = "something other than a Mayfly peer is at the far end of a peer connection"
)

type lane string

const (
	laneMember lane = "member" // any request, between members of one cluster
	laneGuest  lane = "guest"  // the requests that form a cluster
	laneGossip lane = "gossip"
)

// hello names both ends, because an address may pass from one node to another.
type hello struct {
	Lane    lane   `json:"lane"`
	Cluster string `json:"cluster"`
	From    string `json:"from"`
	To      string `json:"to"` // empty for gossip, which seeks whoever is there
}

// deriveKeys turns the secret into a key for gossip packets and a TLS identity.
// Every holder of the secret derives the same key pair, and accepts only it.
func deriveKeys(secret string) (*tls.Config, []byte, error) {
	master, err := pbkdf2.Key(sha256.New, secret, []byte("mayfly cluster secret"), keyRounds, sha256.Size)
	if err != nil {
		return nil, nil, err
	}
	keys, err := hkdf.Expand(sha256.New, master, "peer keys", ed25519.SeedSize+32)
	if err != nil {
		return nil, nil, err
	}
	private := ed25519.NewKeyFromSeed(keys[:ed25519.SeedSize])
	public := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, nil, err
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: private}},
		ClientAuth:   tls.RequireAnyClientCert,
		// There is no chain to verify: the key itself is pinned below.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errSecret
			}
			return nil
		},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}, keys[ed25519.SeedSize:], nil
}

// secure exchanges openings and, if there is a secret, starts TLS.
func (c *Conn) secure(dialed bool) error {
	if err := c.tcp.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	ours := append([]byte(magic), protocolVersion, 0)
	if c.net.tls != nil {
		ours[len(magic)+1] = 1
	}
	if _, err := c.tcp.Write(ours); err != nil {
		return err
	}
	theirs := make([]byte, len(ours))
	if _, err := io.ReadFull(c.tcp, theirs); err != nil {
		return err
	}
	switch {
	case string(theirs[:len(magic)]) != magic:
		return errNotMayfly
	case theirs[len(magic)] != protocolVersion:
		return errVersion
	case theirs[len(magic)+1] != ours[len(magic)+1]:
		return errSecret
	}
	c.socket = socket.New(c.tcp)
	c.stream = c.tcp
	if c.socket != nil {
		c.stream = c.socket
	}
	if c.net.tls != nil {
		side := tls.Server
		if dialed {
			side = tls.Client
		}
		secured := side(c.stream, c.net.tls)
		if err := secured.Handshake(); err != nil {
			return err
		}
		c.stream = secured
	}
	c.in = bufio.NewReaderSize(c.stream, 16<<10)
	return nil
}

func (c *Conn) greet(h hello) error {
	if err := c.secure(true); err != nil {
		return err
	}
	body, err := json.Marshal(h)
	if err != nil {
		return err
	}
	if err := c.write(opHello, body); err != nil {
		return err
	}
	if _, err := c.readReply(maxGuestFrame); err != nil {
		if errors.Is(err, Refusal(errCluster)) {
			return errCluster
		}
		return err
	}
	return c.tcp.SetDeadline(time.Time{})
}

func (c *Conn) welcome() (hello, error) {
	var h hello
	if err := c.secure(false); err != nil {
		return h, err
	}
	op, body, err := c.read(maxGuestFrame)
	if err != nil {
		return h, err
	}
	if op != opHello || json.Unmarshal(body, &h) != nil {
		return h, errNotMayfly
	}
	if err := c.net.check(h); err != nil {
		_ = c.write(opRefusal, []byte(err.Error())) // the connection ends either way
		return h, err
	}
	if err := c.write(opReply); err != nil {
		return h, err
	}
	return h, c.tcp.SetDeadline(time.Time{})
}

func (n *Net) check(h hello) error {
	if h.Lane != laneGossip && h.To != n.id {
		return fmt.Errorf("this is node %s, not %s", n.id, h.To)
	}
	if ours := n.hooks.Cluster(); ours != "" && h.Cluster != "" && ours != h.Cluster {
		return errCluster
	}
	if h.Lane == laneMember && (h.Cluster == "" || !n.hooks.Admit(h.Cluster)) {
		return errors.New("this node is not in the caller's cluster")
	}
	return nil
}
