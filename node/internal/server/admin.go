package server

import (
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
)

func adminCommands() []local {
	const admin = command.Admin | command.NoScript
	return []local{
		{"info", -1, command.Dangerous, early, info, "Reports on this node and the cluster."},
		{"time", 1, command.Fast, early, serverTime, "Returns the cluster's time."},
		{"role", 1, admin | command.Fast, early, role, "Says master: every node takes writes."},
		{"debug|digest", 2, admin, early | waits, debugDigest, "Returns a hash of this node's keys."},
		{"save", 1, admin | command.NoMulti, waits, save, "Takes a snapshot on this node."},
		{"bgsave", -1, admin, 0, backgroundSave("Background saving started"), "Starts a snapshot on this node."},
		{"bgrewriteaof", 1, admin, 0, backgroundSave("Background append only file rewriting started"), "Starts a snapshot, which shortens the log."},
		{"lastsave", 1, command.Admin | command.Fast, early, lastSave, "Returns the time of this node's latest snapshot."},
		{"shutdown", -1, admin | command.NoMulti, early, shutdown, "Stops this node."},
		{"lolwut", -1, command.Fast, early, lolwut, "Names the server."},
		{"module|list", 2, admin, early, answer(list()), "Returns no modules."},
	}
}

func refusedCommands() []local {
	const (
		admin      = command.Admin | command.NoScript
		noReplicas = "ERR Mayfly replicates through Raft: start a node with --join to add it, or use 'mayfly import --from' to copy a Redis"
		noModules  = "ERR Mayfly has no modules: use Lua scripts or functions"
		noCluster  = "ERR This instance has cluster support disabled"
	)
	refused := func(name string, arity int, flags command.Flags, message string) local {
		return local{name, arity, flags, early, refuse(message), "Is refused, with what to do instead."}
	}
	return []local{
		refused("replicaof", 3, admin, noReplicas),
		refused("slaveof", 3, admin, noReplicas),
		refused("failover", -1, admin, "ERR Mayfly elects its own leader: use 'mayfly transfer' to move it"),
		refused("migrate", -6, admin, "ERR Mayfly does not connect to other servers: use DUMP and RESTORE, or 'mayfly backup'"),
		refused("module|load", -3, admin, noModules),
		refused("module|loadex", -3, admin, noModules),
		refused("module|unload", 3, admin, noModules),
		// Clients fall back to one server only on Redis's own words.
		refused("cluster", -2, 0, noCluster),
		refused("asking", 1, command.Fast, noCluster),
	}
}

func role(c *session, _ [][]byte) error {
	out := c.reply()
	out.Array(3)
	out.BulkString("master")
	out.Int64(int64(c.srv.Cluster.Status().AppliedIndex))
	out.Array(0)
	return nil
}

func debugDigest(c *session, _ [][]byte) error {
	c.freshen()
	digest, err := c.srv.Machine.Digest()
	if err != nil {
		return resp.Errorf("ERR %v", err)
	}
	c.reply().Status(digest)
	return nil
}

func shutdown(c *session, args [][]byte) error {
	for _, arg := range args[1:] {
		if resp.Is(arg, "abort") {
			return resp.Error("ERR No shutdown in progress.")
		}
		// The log holds every write, so there is nothing to choose.
		if !slices.Contains([]string{"save", "nosave", "now", "force"}, strings.ToLower(string(arg))) {
			return resp.ErrSyntax
		}
	}
	c.srv.Logger.Info("stopping at a client's SHUTDOWN", "client", c.conn.RemoteAddr())
	c.srv.Shutdown()
	c.conn.Stop()
	return nil
}

func lolwut(c *session, _ [][]byte) error {
	c.reply().Text("Mayfly " + c.srv.Version + ", following Redis ver. " + RedisVersion + "\n")
	return nil
}
