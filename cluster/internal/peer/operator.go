package peer

import (
	"context"
	"log/slog"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/host"
)

// operatorTimeout leaves the node time to commit a change.
const operatorTimeout = 15 * time.Second

// CallAsOperator makes one request of whichever node is at addr, for someone who holds the secret and is no node.
func CallAsOperator(ctx context.Context, addr, secret string, body []byte) ([]byte, error) {
	keys, err := newKeyring(Secrets{Own: secret})
	if err != nil {
		return nil, err
	}
	n := &Net{
		ctx: ctx, network: host.SystemNetwork{}, log: slog.New(slog.DiscardHandler),
		hooks: Hooks{Cluster: func() string { return "" }},
		open:  map[*Conn]struct{}{}, warned: map[mismatch]time.Time{},
	}
	n.keys.Store(keys)
	c, err := n.dial(ctx, addr, laneOperator, "")
	if err != nil {
		return nil, err
	}
	defer c.close()
	return c.Call(ctx, operatorTimeout, OpOperator, body)
}
