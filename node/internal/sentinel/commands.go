package sentinel

import (
	"fmt"
	"strconv"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/events/pubsub"
)

var commands = []struct {
	name  string
	arity int
	run   handler
}{
	{"ping", -1, ping},
	{"auth", -2, auth},
	{"hello", -1, hello},
	{"quit", -1, quit},
	{"info", -1, info},
	{"role", 1, role},
	{"client|setname", 3, ok},
	{"client|setinfo", 4, ok},
	{"subscribe", -2, subscribe(pubsub.Channel, "subscribe")},
	{"psubscribe", -2, subscribe(pubsub.Pattern, "psubscribe")},
	{"unsubscribe", -1, unsubscribe(pubsub.Channel, "unsubscribe")},
	{"punsubscribe", -1, unsubscribe(pubsub.Pattern, "punsubscribe")},
	{"sentinel|get-master-addr-by-name", 3, masterAddr},
	{"sentinel|masters", 2, masters},
	{"sentinel|master", 3, named(func(c *client, v *view) { v.writeMaster(&c.out) })},
	{"sentinel|replicas", 3, named(replicas)},
	{"sentinel|slaves", 3, named(replicas)},
	{"sentinel|sentinels", 3, named(sentinels)},
	{"sentinel|ckquorum", 3, named(checkQuorum)},
	{"sentinel|myid", 2, func(c *client, _ [][]byte) error { c.out.BulkString(c.Status().ID); return nil }},
	{"sentinel|failover", 3, refuse("ERR Mayfly elects its own leader: use 'mayfly transfer' to move it")},
	{"sentinel|monitor", -2, refuse(errFixed)},
	{"sentinel|remove", -2, refuse(errFixed)},
	{"sentinel|set", -2, refuse(errFixed)},
	{"sentinel|reset", -2, refuse(errFixed)},
}

const errFixed = "ERR this port speaks for its own cluster only, which needs no configuring"

func refuse(message string) handler {
	return func(*client, [][]byte) error { return resp.Error(message) }
}

// view is the cluster in Sentinel's terms.
type view struct {
	cluster.Status
	master              cluster.Member
	replicas, sentinels []cluster.Member
	voters, liveVoters  int
}

func (s *Server) view() *view {
	v := new(view)
	v.Status, v.master = s.look()
	for _, m := range v.Members {
		if m.ID != v.master.ID && m.Meta.ClientAddr != "" {
			v.replicas = append(v.replicas, m)
		}
		if m.ID != v.ID && m.Meta.SentinelAddr != "" {
			v.sentinels = append(v.sentinels, m)
		}
		if m.Voter {
			v.voters++
		}
		if m.Voter && m.Alive {
			v.liveVoters++
		}
	}
	return v
}

func (v *view) quorum() int { return v.voters/2 + 1 }

func named(reply func(c *client, v *view)) handler {
	return func(c *client, args [][]byte) error {
		v := c.view()
		if string(args[2]) != MasterName || v.master.ID == "" {
			return resp.Error("ERR No such master with that name")
		}
		reply(c, v)
		return nil
	}
}

func masterAddr(c *client, args [][]byte) error {
	if _, master := c.look(); string(args[2]) == MasterName && master.ID != "" {
		c.out.Strings(hostAndPort(master.Meta.ClientAddr)...)
	} else {
		c.out.NullArray()
	}
	return nil
}

func masters(c *client, _ [][]byte) error {
	if v := c.view(); v.master.ID == "" {
		c.out.Array(0)
	} else {
		c.out.Array(1)
		v.writeMaster(&c.out)
	}
	return nil
}

func writeInstance(out *resp.Writer, name, addr, id, flags string, more ...string) {
	at := hostAndPort(addr)
	fields := append([]string{"name", name, "ip", at[0], "port", at[1], "runid", id, "flags", flags}, more...)
	out.Map(len(fields) / 2)
	for _, field := range fields {
		out.BulkString(field)
	}
}

func flags(role string, m cluster.Member) string {
	if m.Alive {
		return role
	}
	return "s_down," + role + ",disconnected"
}

func (v *view) writeMaster(out *resp.Writer) {
	writeInstance(out, MasterName, v.master.Meta.ClientAddr, v.master.ID, "master", "role-reported", "master",
		"config-epoch", strconv.FormatUint(v.Term, 10), "num-slaves", strconv.Itoa(len(v.replicas)),
		"num-other-sentinels", strconv.Itoa(len(v.sentinels)), "quorum", strconv.Itoa(v.quorum()))
}

func replicas(c *client, v *view) {
	master := hostAndPort(v.master.Meta.ClientAddr)
	c.out.Array(len(v.replicas))
	for _, m := range v.replicas {
		writeInstance(&c.out, m.Meta.ClientAddr, m.Meta.ClientAddr, m.ID, flags("slave", m), "role-reported", "slave",
			"master-link-status", "ok", "master-host", master[0], "master-port", master[1])
	}
}

func sentinels(c *client, v *view) {
	c.out.Array(len(v.sentinels))
	for _, m := range v.sentinels {
		writeInstance(&c.out, m.ID, m.Meta.SentinelAddr, m.ID, flags("sentinel", m))
	}
}

func checkQuorum(c *client, v *view) {
	if v.LeaderID == "" || v.liveVoters < v.quorum() {
		c.out.Error(fmt.Sprintf("NOQUORUM %d usable Sentinels. A leader needs %d voters", v.liveVoters, v.quorum()))
	} else {
		c.out.Status(fmt.Sprintf("OK %d usable Sentinels. Quorum and failover authorization can be reached",
			v.liveVoters))
	}
}

func role(c *client, _ [][]byte) error {
	c.out.Array(2)
	c.out.BulkString("sentinel")
	c.out.Strings(MasterName)
	return nil
}

func info(c *client, _ [][]byte) error {
	v, status := c.view(), "ok"
	if v.LeaderID == "" {
		status = "sdown"
	}
	c.out.Text(fmt.Sprintf("# Server\r\nredis_version:%s\r\nredis_mode:sentinel\r\n\r\n"+
		"# Sentinel\r\nsentinel_masters:1\r\n"+
		"sentinel_tilt:0\r\nmaster0:name=%s,status=%s,address=%s,slaves=%d,sentinels=%d\r\n",
		c.RedisVersion, MasterName, status, v.master.Meta.ClientAddr, len(v.replicas), len(v.sentinels)+1))
	return nil
}
