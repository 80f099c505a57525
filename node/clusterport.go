package node

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/node/internal/clusterport"
	"github.com/mayfly/mayfly/node/internal/session"
)

// checkClusterAdvertise refuses an address that would break the clients of every node, which all list it.
func (c *Config) checkClusterAdvertise() error {
	if c.ClusterAdvertise == "" {
		return nil
	}
	host, digits, err := net.SplitHostPort(c.ClusterAdvertise)
	if err != nil {
		return fmt.Errorf("cluster-advertise: %w", err)
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	splitsLine := func(r rune) bool { return r <= ' ' || r == ',' || r == '@' }
	if err != nil || port == 0 || host == "" || strings.ContainsFunc(host, splitsLine) {
		return fmt.Errorf("cluster-advertise is %q: it needs a host, and a port from 1 to 65535", c.ClusterAdvertise)
	}
	return nil
}

// advertisedClusterAddr is empty if the node has no cluster port.
func (n *Node) advertisedClusterAddr(cfg *Config) string {
	if n.ports.cluster == nil {
		return ""
	}
	return cmp.Or(cfg.ClusterAdvertise, cfg.reachable(n.ports.cluster))
}

func (n *Node) addClusterPort(sessions *session.Server) {
	if n.ports.cluster != nil {
		clusterport.Register(n.router, sessions, clusterport.Options{
			Listener: n.ports.cluster, TLS: n.ports.certs.transport() != onlyPlain,
		})
	}
}

// ClusterAddr is where the node speaks the protocol of Redis Cluster, or empty.
func (n *Node) ClusterAddr() string {
	if n.ports.cluster == nil {
		return ""
	}
	return n.ports.cluster.Addr().String()
}
