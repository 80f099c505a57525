package cluster

import (
	"context"
	"errors"

	"github.com/mayfly/mayfly/cluster/internal/peer"
)

func (cfg *Config) secrets() peer.Secrets {
	return peer.Secrets{Own: cfg.Secret, Accepted: cfg.AcceptedSecret, Optional: cfg.SecretOptional}
}

// Check returns what Start would refuse in the configuration. It opens no folder and no port.
func (cfg *Config) Check() error {
	return errors.Join(cfg.check(), cfg.secrets().Check(cfg.PeerListen))
}

// ChangeSecrets takes the Secret and AcceptedSecret of cfg, and hangs up on peers that have proved neither.
// It refuses to turn a secret on or off, or to change SecretOptional.
func (c *Cluster) ChangeSecrets(cfg Config) error {
	if err := c.net.ChangeSecrets(cfg.secrets()); err != nil {
		return err
	}
	return c.gossip.Rekey()
}

// CallAsOperator passes a message to Config.ServeOperator of the node at a peer address, and returns its error.
func CallAsOperator(ctx context.Context, peerAddr, secret string, msg []byte) error {
	_, err := peer.CallAsOperator(ctx, peerAddr, secret, msg)
	return err
}

func (c *Cluster) serveOperator(call peer.Request) ([]byte, error) {
	if c.cfg.ServeOperator == nil {
		return nil, errors.New("this node takes no requests from operators")
	}
	return nil, c.cfg.ServeOperator(call.From, call.Body)
}
