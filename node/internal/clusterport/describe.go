package clusterport

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/session"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

// This file writes the topology in each of the forms that some client reads.

func (s *service) slots(c *session.Session, _ [][]byte) error {
	type span struct {
		first, last int
		nodes       []member
	}
	var spans []span
	for _, g := range s.topology() {
		serving := slices.DeleteFunc(g.nodes, func(m member) bool { return m.health != online })
		for _, r := range g.slots.Ranges() {
			spans = append(spans, span{r[0], r[1], serving})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	out := c.Reply()
	out.Array(len(spans))
	for _, span := range spans {
		out.Array(2 + len(span.nodes))
		out.Int(span.first)
		out.Int(span.last)
		for _, m := range span.nodes {
			out.Array(4)
			out.BulkString(m.host)
			out.Int(m.port)
			out.BulkString(m.id)
			out.Map(0)
		}
	}
	return nil
}

func (s *service) shards(c *session.Session, _ [][]byte) error {
	out, groups := c.Reply(), s.topology()
	out.Array(len(groups))
	for _, g := range groups {
		ranges := g.slots.Ranges()
		out.Map(2)
		out.BulkString("slots")
		out.Array(2 * len(ranges))
		for _, r := range ranges {
			out.Int(r[0])
			out.Int(r[1])
		}
		out.BulkString("nodes")
		out.Array(len(g.nodes))
		for i, m := range g.nodes {
			reply.WriteMap(out, s.fieldsOf(m, i == 0)...)
		}
	}
	return nil
}

func (s *service) fieldsOf(m member, isPrimary bool) []reply.Pair {
	role, offset := "replica", int64(0)
	if isPrimary {
		role = "master"
	}
	if m.myself {
		offset = int64(s.router.Cluster.Status().AppliedIndex) // the others' are not gossiped
	}
	port := reply.Number(int64(m.port))
	fields := []reply.Pair{reply.Field("id", reply.Text(m.id)), reply.Field("port", port)}
	if s.TLS {
		fields = append(fields, reply.Field("tls-port", port))
	}
	return append(fields,
		reply.Field("ip", reply.Text(m.host)),
		reply.Field("endpoint", reply.Text(m.host)),
		reply.Field("role", reply.Text(role)),
		reply.Field("replication-offset", reply.Number(offset)),
		reply.Field("health", reply.Text(string(m.health))))
}

func (s *service) nodes(c *session.Session, _ [][]byte) error {
	var text strings.Builder
	for _, g := range s.topology() {
		for i := range g.nodes {
			text.WriteString(g.line(i) + "\n")
		}
	}
	c.Reply().Text(text.String())
	return nil
}

// line describes one of the nodes. The peer port stands in for the cluster bus.
func (g *group) line(i int) string {
	m, flags, primary, link := g.nodes[i], "master", "-", "connected"
	if i > 0 {
		flags, primary = "slave", g.nodes[0].id
	}
	if m.myself {
		flags = "myself," + flags
	}
	if m.health == failed {
		flags, link = flags+",fail", "disconnected"
	}
	line := fmt.Sprintf("%s %s:%d@%d %s %s 0 0 %d %s", m.id, m.host, m.port, m.peerPort, flags, primary, g.epoch, link)
	if i > 0 {
		return line
	}
	for _, r := range g.slots.Ranges() {
		line += fmt.Sprintf(" %d", r[0])
		if r[1] > r[0] {
			line += fmt.Sprintf("-%d", r[1])
		}
	}
	return line
}

func (s *service) replicas(c *session.Session, args [][]byte) error {
	for _, g := range s.topology() {
		switch slices.IndexFunc(g.nodes, func(m member) bool { return m.id == string(args[2]) }) {
		case -1:
		case 0:
			c.Reply().Array(len(g.nodes) - 1)
			for i := 1; i < len(g.nodes); i++ {
				c.Reply().BulkString(g.line(i))
			}
			return nil
		default:
			return resp.Error("ERR The specified node is not a master")
		}
	}
	return resp.Errorf("ERR Unknown node %.128s", args[2])
}

// info says ok even when a shard is down, or some clients would not use the others.
func (s *service) info(c *session.Session, _ [][]byte) error {
	var unreached, nodes, size int
	var newest uint32
	groups := s.topology()
	for _, g := range groups {
		nodes, newest = nodes+len(g.nodes), max(newest, g.epoch)
		if !g.slots.Empty() {
			size++
		}
		if !g.up {
			unreached += g.slots.Len()
		}
	}
	c.Reply().Text(fmt.Sprintf("cluster_state:ok\r\ncluster_slots_assigned:%d\r\ncluster_slots_ok:%d\r\n"+
		"cluster_slots_pfail:%d\r\ncluster_slots_fail:0\r\ncluster_known_nodes:%d\r\ncluster_size:%d\r\n"+
		"cluster_current_epoch:%d\r\ncluster_my_epoch:%d\r\n",
		shard.Slots, shard.Slots-unreached, unreached, nodes, size, newest, groups[0].epoch))
	return nil
}

func (s *service) myID(c *session.Session, _ [][]byte) error {
	c.Reply().BulkString(hexID(s.router.Cluster.Status().ID))
	return nil
}

func (s *service) myShardID(c *session.Session, _ [][]byte) error {
	c.Reply().BulkString(hexID(s.router.Cluster.Status().ClusterID))
	return nil
}
