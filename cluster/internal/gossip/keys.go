package gossip

import (
	"errors"
	"slices"

	"github.com/hashicorp/memberlist"
)

// encrypt gives memberlist the keys of the peer port.
func (g *Gossip) encrypt(conf *memberlist.Config) (err error) {
	keys, seal, acceptPlain := g.net.GossipKeys()
	if len(keys) == 0 {
		return nil
	}
	g.keyring, err = memberlist.NewKeyring(keys, keys[0])
	conf.Keyring, conf.GossipVerifyOutgoing, conf.GossipVerifyIncoming = g.keyring, seal, !acceptPlain
	return err
}

// Rekey follows a change of the peer port's secrets. One goroutine calls it at a time.
func (g *Gossip) Rekey() error {
	keys, _, _ := g.net.GossipKeys()
	if g.keyring == nil {
		return nil
	}
	err := errors.Join(g.keyring.AddKey(keys[0]), g.keyring.UseKey(keys[0]))
	// Removing any key but the last shifts a slice that memberlist may be reading. A packet
	// that comes before its key is back is lost, as any packet may be.
	for _, key := range slices.Backward(g.keyring.GetKeys()[1:]) {
		err = errors.Join(err, g.keyring.RemoveKey(key))
	}
	for _, key := range keys[1:] {
		err = errors.Join(err, g.keyring.AddKey(key))
	}
	return err
}
