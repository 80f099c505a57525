package node

import (
	"context"
	"hash/crc32"
	"slices"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/node/internal/replica"
)

// A client's ID is its node's number and then a count. It has 53 bits, which JavaScript and Lua hold exactly.
const (
	nodeNumbers     = 1 << 20
	clientCountBits = 33
)

// nodeNumber is a hash of the node's ID, since clients may connect before there is a cluster
// to hand numbers out. Members with the same hash take the next free ones, in order of ID.
func nodeNumber(status cluster.Status) int64 {
	ids := []string{status.ID}
	for _, m := range status.Members {
		if m.ID < status.ID {
			ids = append(ids, m.ID)
		}
	}
	slices.Sort(ids)
	var number int64
	taken := map[int64]bool{}
	for _, id := range ids {
		number = int64(crc32.ChecksumIEEE([]byte(id)) % nodeNumbers)
		for taken[number] {
			number = (number + 1) % nodeNumbers
		}
		taken[number] = true
	}
	return number
}

func (n *Node) clientIDBase() int64 { return nodeNumber(n.replica.Cluster.Status()) << clientCountBits }

func (n *Node) askAboutClients(ctx context.Context, msg []byte) [][]byte {
	return n.router.AskEveryone(ctx, replica.TopicClients, msg)
}
