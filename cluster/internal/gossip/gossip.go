// Package gossip finds the other nodes and tracks where they are and whether
// they seem alive. It is a source of hints: nothing here decides who may vote.
package gossip

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/mayfly/mayfly/cluster/internal/faults"
	"github.com/mayfly/mayfly/cluster/internal/liblog"
	"github.com/mayfly/mayfly/cluster/internal/peer"
	"github.com/mayfly/mayfly/cluster/internal/wait"
)

const (
	gossipInterval = 100 * time.Millisecond
	// Addresses at which no live node is known are tried this often: eagerly
	// at first, since nodes tend to start together.
	firstRetry, lastRetry = 50 * time.Millisecond, 2 * time.Second
	lookupTimeout         = 2 * time.Second
	// clusterIDRoom is kept free in the metadata for a cluster ID that comes later.
	clusterIDRoom = 48
)

// Node is what a node says of itself. The keys are short because memberlist
// allows 512 bytes.
type Node struct {
	ID   string `json:"i"`
	Boot uint64 `json:"b"`
	Name string `json:"n"`
	Addr string `json:"a"`
	// Cluster is empty while the node is fresh.
	Cluster string `json:"c,omitempty"`
	// Expect is the size of the cluster that a fresh node would help to form.
	Expect       int    `json:"e,omitempty"`
	ClientAddr   string `json:"r,omitempty"`
	HTTPAddr     string `json:"h,omitempty"`
	SentinelAddr string `json:"s,omitempty"`
	ClusterAddr  string `json:"k,omitempty"`
	Shard        string `json:"d,omitempty"`
	Version      string `json:"v,omitempty"`
	Level        uint32 `json:"l,omitempty"`

	Alive bool `json:"-"`
	// socket is the IP and port that memberlist has for the node.
	socket string
}

// Gossip is this node's view of the others. It keeps its own copy of every
// record, because memberlist's change under the reader.
type Gossip struct {
	net     *peer.Net
	log     *slog.Logger
	list    *memberlist.Memberlist
	keyring *memberlist.Keyring // nil with no secret
	changed func()
	work    sync.WaitGroup

	mu      sync.Mutex
	self    Node
	nodes   map[string]Node // the latest boot of each ID, this node's included
	joining map[string]bool
	tried   map[string]bool
}

// New returns a view that holds only this node. changed must not block.
func New(n *peer.Net, self Node, log *slog.Logger, changed func()) (*Gossip, error) {
	self.Alive = true
	g := &Gossip{
		net: n, log: log, changed: changed, self: self,
		nodes: map[string]Node{self.ID: self}, joining: map[string]bool{}, tried: map[string]bool{},
	}
	bare := self
	bare.Cluster = ""
	if size, limit := len(bare.encode()), memberlist.MetaMaxSize-clusterIDRoom; size > limit {
		const tooLong = "the node's name and addresses take %d bytes, and gossip carries at most %d"
		return nil, fmt.Errorf(tooLong, size, limit)
	}
	return g, nil
}

func (n Node) encode() []byte {
	data, _ := json.Marshal(n) // strings and numbers cannot fail
	return data
}

// Start begins gossiping. For as long as it runs it tries to reach every address
// from targets at which it knows no live node, which also heals long partitions:
// memberlist itself gives up on a dead node.
func (g *Gossip) Start(targets func() []string) error {
	conf := memberlist.DefaultLANConfig()
	// memberlist ignores a known name at a new address, so each boot has its own.
	conf.Name = g.self.ID + "." + strconv.FormatUint(g.self.Boot, 10)
	conf.Transport = newTransport(g.net, &g.work)
	if err := g.encrypt(conf); err != nil {
		return fmt.Errorf("start gossip: %w", err)
	}
	conf.Logger = liblog.Gossip(g.log)
	conf.GossipInterval = gossipInterval
	// A node that was frozen still takes the others for alive, so it joins none of
	// them. Only a full exchange tells it that they have given it up.
	conf.PushPullInterval = faults.Hasten(5 * time.Second)
	conf.GossipToTheDeadTime = faults.Hasten(conf.GossipToTheDeadTime)
	conf.ProbeInterval = max(faults.Hasten(conf.ProbeInterval), 2*gossipInterval)
	conf.ProbeTimeout = conf.ProbeInterval / 2
	conf.TCPTimeout = 3 * time.Second
	conf.EnableCompression = false
	d := delegate{g}
	conf.Delegate, conf.Events, conf.Alive = d, d, d
	var err error
	g.list, err = memberlist.Create(conf)
	if err != nil {
		return fmt.Errorf("start gossip: %w", err)
	}
	g.work.Go(func() {
		for pause := firstRetry; ; pause = min(pause*5/4, lastRetry) {
			for _, addr := range targets() {
				if g.claim(addr) {
					g.work.Go(func() { g.join(addr) })
				}
			}
			if !wait.Sleep(g.net.Context(), pause) {
				return
			}
		}
	})
	return nil
}

func (g *Gossip) claim(addr string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.joining[addr] {
		return false
	}
	g.joining[addr] = true
	return true
}

// join resolves the name itself: memberlist would ask a name server before /etc/hosts.
func (g *Gossip) join(addr string) {
	sockets, err := resolve(g.net, addr)
	for _, socket := range sockets {
		if !g.liveAt(socket.String()) {
			_, err = g.list.Join([]string{socket.String()})
		}
	}
	if err != nil {
		g.log.Debug("peer not reached", "peer", addr, "error", err)
	}
	g.mu.Lock()
	first := !g.tried[addr]
	g.joining[addr], g.tried[addr] = false, true
	g.mu.Unlock()
	if first {
		g.changed()
	}
}

func resolve(n *peer.Net, addr string) ([]*net.UDPAddr, error) {
	host, portText, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	port, err := strconv.Atoi(portText)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(n.Context(), lookupTimeout)
	defer cancel()
	ips, err := n.LookupIP(ctx, host)
	var sockets []*net.UDPAddr
	for _, ip := range ips {
		sockets = append(sockets, &net.UDPAddr{IP: ip, Port: port})
	}
	return sockets, err
}

func (g *Gossip) liveAt(socket string) bool {
	return slices.ContainsFunc(g.Nodes(), func(n Node) bool { return n.Alive && n.socket == socket })
}

// Tried reports whether each address has been tried at least once.
func (g *Gossip) Tried(addrs []string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return !slices.ContainsFunc(addrs, func(addr string) bool { return !g.tried[addr] })
}

// Node returns the last word from one node.
func (g *Gossip) Node(id string) (Node, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	n, ok := g.nodes[id]
	return n, ok
}

// Nodes returns every node met, this one included, in order of ID.
func (g *Gossip) Nodes() []Node {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.SortedFunc(maps.Values(g.nodes), func(a, b Node) int { return strings.Compare(a.ID, b.ID) })
}

// SetCluster announces the cluster that this node now belongs to.
func (g *Gossip) SetCluster(id string) {
	g.mu.Lock()
	g.self.Cluster = id
	g.mu.Unlock()
	// The news is queued at once; the timeout only cuts the wait for it to spread.
	_ = g.list.UpdateNode(time.Nanosecond)
}

// Leave tells the others, briefly and at best, that this node is going.
func (g *Gossip) Leave() {
	if g.list != nil && g.net.Context().Err() == nil {
		_ = g.list.Leave(gossipInterval * 5 / 4)
	}
}

// Close stops gossiping. The peer.Net must be closed first.
func (g *Gossip) Close() {
	if g.list != nil {
		_ = g.list.Shutdown() // fails only if the transport's Shutdown does
	}
	g.work.Wait()
}

// delegate receives memberlist's callbacks, which run under its lock.
type delegate struct{ g *Gossip }

func (d delegate) NodeMeta(int) []byte {
	d.g.mu.Lock()
	defer d.g.mu.Unlock()
	return d.g.self.encode()
}

func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(_, _ int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}

func (d delegate) NotifyJoin(n *memberlist.Node)   { d.record(n, true) }
func (d delegate) NotifyUpdate(n *memberlist.Node) { d.record(n, true) }
func (d delegate) NotifyLeave(n *memberlist.Node)  { d.record(n, false) }

// NotifyAlive keeps out the nodes of other clusters.
func (d delegate) NotifyAlive(from *memberlist.Node) error {
	var n Node
	if err := json.Unmarshal(from.Meta, &n); err != nil {
		return err
	}
	d.g.mu.Lock()
	defer d.g.mu.Unlock()
	if ours := d.g.self.Cluster; n.Shard != d.g.self.Shard || (ours != "" && n.Cluster != "" && n.Cluster != ours) {
		return errors.New("it belongs to another cluster")
	}
	return nil
}

func (d delegate) record(from *memberlist.Node, alive bool) {
	n := Node{Alive: alive, socket: from.Address()}
	if json.Unmarshal(from.Meta, &n) != nil {
		return
	}
	d.g.mu.Lock()
	last, known := d.g.nodes[n.ID]
	if n.Boot >= last.Boot {
		d.g.nodes[n.ID] = n
	}
	d.g.mu.Unlock()
	if known && n.Boot > last.Boot {
		d.g.net.EndStreams(n.ID)
	}
	d.g.changed()
}
