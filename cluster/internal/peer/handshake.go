package peer

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/mayfly/mayfly/cluster/socket"
)

// Each side opens with the magic, the protocol version and whether it has a secret.
const (
	magic            = "MFLY"
	protocolVersion  = 1
	handshakeTimeout = 3 * time.Second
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

// errShard is no mismatch: a node of one shard is given addresses of another to join.
var errShard = errors.New("the node is in another shard")

type lane string

const (
	laneMember   lane = "member" // any request, between members of one cluster
	laneGuest    lane = "guest"  // the requests that form a cluster
	laneGossip   lane = "gossip"
	laneOperator lane = "operator" // for someone who holds the secret and is no node
	laneShard    lane = "shard"    // between nodes of different shards
)

func (l lane) carries(op Op) bool {
	if l == laneOperator || op == OpOperator {
		return l == laneOperator && op == OpOperator
	}
	if l == laneShard || op == OpShard {
		return l == laneShard && op == OpShard
	}
	return l == laneMember || op == OpPledge || op == OpPlanStand
}

// hello names both ends, because an address may pass from one node to another.
type hello struct {
	Lane    lane   `json:"lane"`
	Cluster string `json:"cluster"`
	Shard   string `json:"shard,omitempty"`
	From    string `json:"from"`
	To      string `json:"to"` // empty for gossip, which seeks whoever is there
}

// open exchanges openings, and reports whether TLS follows. The dialer chooses, and the
// listener answers alike if it can: it may take both kinds while a secret is being turned on.
func (c *Conn) open(keys *keyring, dialed bool) (secret bool, err error) {
	theirs := make([]byte, len(magic)+2)
	theirSecret := func() bool { return theirs[len(magic)+1] == 1 }
	secret = keys.Own != ""
	if !dialed {
		if _, err := io.ReadFull(c.tcp, theirs); err != nil {
			return false, err
		}
		secret = !keys.acceptsPlain() || (theirSecret() && keys.tls != nil)
	}
	ours := append([]byte(magic), protocolVersion, 0)
	if secret {
		ours[len(magic)+1] = 1
	}
	if _, err := c.tcp.Write(ours); err != nil {
		return false, err
	}
	if dialed {
		if _, err := io.ReadFull(c.tcp, theirs); err != nil {
			return false, err
		}
	}
	switch {
	case string(theirs[:len(magic)]) != magic:
		return false, errNotMayfly
	case theirs[len(magic)] != protocolVersion:
		return false, errVersion
	case theirSecret() != secret:
		return false, errSecret
	}
	return secret, nil
}

// secure exchanges openings and, if there is a secret, starts TLS.
func (c *Conn) secure(dialed bool) error {
	if err := c.tcp.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	keys := c.net.keys.Load()
	secret, err := c.open(keys, dialed)
	if err != nil {
		return err
	}
	c.socket = socket.New(c.tcp)
	c.stream = c.tcp
	if c.socket != nil {
		c.stream = c.socket
	}
	if secret {
		side := tls.Server
		if dialed {
			side = tls.Client
		}
		secured := side(c.stream, keys.tls)
		if err := secured.Handshake(); err != nil {
			return err
		}
		if err := c.net.noteProof(c, secured.ConnectionState().PeerCertificates[0]); err != nil {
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
	// The reply names the listener's shard. The previous release knows of none, and would let any node in.
	theirs, err := c.readReply(maxGuestFrame)
	switch {
	case errors.Is(err, Refusal(errCluster)):
		return errCluster
	case err != nil:
		return err
	case h.Lane != laneShard && h.Lane != laneOperator && string(theirs) != h.Shard:
		return errShard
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
	if err := c.net.check(h, c.proof != nil); err != nil {
		_ = c.write(opRefusal, []byte(err.Error())) // the connection ends either way
		return h, err
	}
	if err := c.write(opReply, []byte(c.net.hooks.Shard)); err != nil {
		return h, err
	}
	return h, c.tcp.SetDeadline(time.Time{})
}

func (n *Net) check(h hello, proved bool) error {
	if h.Lane == laneOperator && !proved {
		return errors.New("an operator must prove the cluster secret")
	}
	if h.Lane == laneShard {
		return nil
	}
	if h.Lane != laneOperator && h.Shard != n.hooks.Shard {
		return errShard
	}
	if h.Lane != laneGossip && h.Lane != laneOperator && h.To != n.id {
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
