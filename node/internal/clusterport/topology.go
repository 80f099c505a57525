package clusterport

import (
	"crypto/sha256"
	"encoding/hex"
	"net"
	"slices"
	"strconv"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/route"
)

// group is a shard as a client sees it.
type group struct {
	slots shard.Set
	// epoch rises whenever the slots change. Clients go by it to know whether a SCAN may have missed some.
	epoch uint32
	// nodes has the primary first.
	nodes []member
	// up is set if this node reaches the shard, and it has a leader.
	up bool
}

// member is a node that has a cluster port.
type member struct {
	id, host       string
	port, peerPort int
	health         health
	myself         bool
}

type health string

const (
	online  health = "online"
	loading health = "loading"
	failed  health = "fail"
)

// topology returns the shards, this node's own first.
func (s *service) topology() []group { return groupsOf(s.router.Shards()) }

// groupsOf takes a node's own shard and then the others.
//
// Some clients refuse a whole map in which a slot has no primary. So the slots of a shard with no known cluster port
// are listed with the node's own, which routes their commands as the ordinary port does.
func groupsOf(all []route.Known) []group {
	var groups []group
	for i, known := range all {
		g := group{slots: known.Slots, up: known.Up}
		if known.Report != nil {
			g.epoch, g.nodes = known.Report.Claim.Version, membersOf(known.Report, i == 0)
		}
		if i > 0 && len(g.nodes) == 0 {
			groups[0].slots = groups[0].slots.With(g.slots)
		} else {
			groups = append(groups, g)
		}
	}
	return groups
}

func membersOf(report *route.Report, own bool) []member {
	var members []member
	primary := report.Primary()
	for _, m := range report.Members {
		if m.Meta.ClusterAddr == "" {
			continue
		}
		described := member{id: hexID(m.ID), health: healthOf(m), myself: own && m.ID == report.Node}
		described.host, described.port = splitAddr(m.Meta.ClusterAddr)
		_, described.peerPort = splitAddr(m.PeerAddr)
		if m.ID == primary.ID {
			described.health = online // clients drop a shard whose primary is not
			members = slices.Insert(members, 0, described)
		} else {
			members = append(members, described)
		}
	}
	return members
}

func healthOf(m cluster.Member) health {
	switch {
	case !m.Alive:
		return failed
	case !m.Voter && !m.ReadReplica:
		return loading
	}
	return online
}

// splitAddr takes an address that its node has checked.
func splitAddr(addr string) (host string, port int) {
	host, digits, _ := net.SplitHostPort(addr)
	port, _ = strconv.Atoi(digits)
	return host, port
}

// hexID returns an ID in Redis's form, 40 hexadecimal digits.
func hexID(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:20])
}

func (s *service) primary() (host, port string, isOther bool) {
	own := s.router.OwnReport()
	primary := own.Primary()
	host, port, err := net.SplitHostPort(primary.Meta.ClusterAddr)
	return host, port, err == nil && primary.ID != own.Node
}
