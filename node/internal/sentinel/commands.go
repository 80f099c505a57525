package sentinel

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/events/pubsub"
)

var commands = []struct {
	name  string
	arity int
	run   handler
	// summary is shown by SENTINEL HELP.
	summary string
}{
	{"ping", -1, ping, ""},
	{"auth", -2, auth, ""},
	{"hello", -1, hello, ""},
	{"quit", -1, quit, ""},
	{"info", -1, info, ""},
	{"role", 1, role, ""},
	{"client|setname", 3, ok, ""},
	{"client|setinfo", 4, ok, ""},
	{"subscribe", -2, subscribe(pubsub.Channel, "subscribe"), ""},
	{"psubscribe", -2, subscribe(pubsub.Pattern, "psubscribe"), ""},
	{"unsubscribe", -1, unsubscribe(pubsub.Channel, "unsubscribe"), ""},
	{"punsubscribe", -1, unsubscribe(pubsub.Pattern, "punsubscribe"), ""},
	{"sentinel|get-master-addr-by-name", 3, masterAddr, "Returns the host and port of the master with a name."},
	{"sentinel|masters", 2, masters, "Describes the master, once for each of its names."},
	{"sentinel|master", 3, named(writeMaster), "Describes the master with a name."},
	{"sentinel|replicas", 3, named(replicas), "Describes the other nodes, given the master's name."},
	{"sentinel|slaves", 3, named(replicas), "Is the same as REPLICAS."},
	{"sentinel|sentinels", 3, named(sentinels), "Describes the other Sentinel ports, given the master's name."},
	{"sentinel|ckquorum", 3, named(checkQuorum), "Says whether a majority is up, given the master's name."},
	{"sentinel|myid", 2, myID, "Returns this node's ID."},
	{"sentinel|failover", 3, refuse(errFailover), refused},
	{"sentinel|monitor", -2, refuse(errFixed), refused},
	{"sentinel|remove", -2, refuse(errFixed), refused},
	{"sentinel|set", -2, refuse(errFixed), refused},
	{"sentinel|reset", -2, refuse(errFixed), refused},
}

const (
	refused     = "Is refused."
	errFailover = "ERR Mayfly names one node for as long as it is healthy: restart that node to move its clients"
)

const errFixed = "ERR this port speaks for its own cluster only, which needs no configuring"

func refuse(message string) handler {
	return func(*client, [][]byte) error { return resp.Error(message) }
}

func help(c *client, args [][]byte) error {
	subs := c.table.Named(args[0]).Subcommands()
	c.out.Array(1 + 2*len(subs))
	c.out.Status("SENTINEL <subcommand> [<arg> [value] [opt] ...]. Subcommands are:")
	for _, sub := range subs {
		c.out.Status(strings.ToUpper(strings.TrimPrefix(sub.Name, "sentinel|")))
		c.out.Status("    " + sub.Summary)
	}
	return nil
}

func myID(c *client, _ [][]byte) error {
	c.out.BulkString(c.look().ID)
	return nil
}

func named(reply func(c *client, v *view, name string)) handler {
	return func(c *client, args [][]byte) error {
		v := c.lookSettled()
		if !slices.Contains(c.Names, string(args[2])) || v.master.ID == "" {
			return resp.Error("ERR No such master with that name")
		}
		reply(c, v, string(args[2]))
		return nil
	}
}

func masterAddr(c *client, args [][]byte) error {
	if v := c.lookSettled(); slices.Contains(c.Names, string(args[2])) && v.master.ID != "" {
		c.out.Strings(hostAndPort(v.master.Meta.ClientAddr)...)
	} else {
		c.out.NullArray()
	}
	return nil
}

func masters(c *client, _ [][]byte) error {
	v := c.lookSettled()
	if v.master.ID == "" {
		c.out.Array(0)
		return nil
	}
	c.out.Array(len(c.Names))
	for _, name := range c.Names {
		writeMaster(c, v, name)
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

func flags(role string, n node) string {
	if n.state == serving {
		return role
	}
	return "s_down," + role + ",disconnected"
}

func writeMaster(c *client, v *view, name string) {
	// It is never flagged as down: either another is about to be named, or there is no better node to try.
	writeInstance(&c.out, name, v.master.Meta.ClientAddr, v.master.ID, "master", "role-reported", "master",
		"config-epoch", strconv.FormatUint(v.choice.Epoch, 10), "num-slaves", strconv.Itoa(len(v.replicas())),
		"num-other-sentinels", strconv.Itoa(len(v.sentinels())), "quorum", strconv.Itoa(v.quorum()))
}

func replicas(c *client, v *view, _ string) {
	master, all := hostAndPort(v.master.Meta.ClientAddr), v.replicas()
	c.out.Array(len(all))
	for _, n := range all {
		writeInstance(&c.out, n.replicaAddr, n.replicaAddr, n.ID, flags("slave", n), "role-reported", "slave",
			"master-link-status", "ok", "master-host", master[0], "master-port", master[1])
	}
}

func sentinels(c *client, v *view, _ string) {
	all := v.sentinels()
	c.out.Array(len(all))
	for _, n := range all {
		writeInstance(&c.out, n.ID, n.Meta.SentinelAddr, n.ID, flags("sentinel", n))
	}
}

func checkQuorum(c *client, v *view, _ string) {
	usable := len(v.where(func(n node) bool { return n.Voter && n.state == serving }))
	if v.LeaderID == "" || usable < v.quorum() {
		c.out.Error(fmt.Sprintf("NOQUORUM %d usable Sentinels. A leader needs %d voters", usable, v.quorum()))
	} else {
		c.out.Status(fmt.Sprintf("OK %d usable Sentinels. Quorum and failover authorization can be reached", usable))
	}
}

func role(c *client, _ [][]byte) error {
	c.out.Array(2)
	c.out.BulkString("sentinel")
	c.out.Strings(c.Names...)
	return nil
}

func info(c *client, _ [][]byte) error {
	v, status := c.lookSettled(), "ok"
	if v.LeaderID == "" {
		status = "sdown"
	}
	text := fmt.Sprintf("# Server\r\nredis_version:%s\r\nredis_mode:sentinel\r\n\r\n"+
		"# Sentinel\r\nsentinel_masters:%d\r\nsentinel_tilt:0\r\n", c.RedisVersion, len(c.Names))
	for i, name := range c.Names {
		text += fmt.Sprintf("master%d:name=%s,status=%s,address=%s,slaves=%d,sentinels=%d\r\n",
			i, name, status, v.master.Meta.ClientAddr, len(v.replicas()), len(v.sentinels())+1)
	}
	c.out.Text(text)
	return nil
}
