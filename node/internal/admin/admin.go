// Package admin serves the commands with which an operator runs a node and its
// cluster: settings, users, snapshots, backups and members. Unlike a session it
// knows that there is a replica, and reaches into it. Each handler runs on the
// goroutine of the connection that sent the command.
package admin

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/session"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

// Options describe the node.
type Options struct {
	Version string
	// Startup is what CONFIG GET says of the configuration that is not a setting, such as the port.
	Startup func() map[string]string
	// Sources says where the parts of that configuration came from. Both return a new map.
	Sources func() map[string]string
	// LoadUsers makes the cluster's users those of the node's file.
	LoadUsers func() (replica.UserChange, error)
	Logger    *slog.Logger
	// Master returns the address of the node that the read-only port calls its master.
	Master func() (host, port string)
	// Shards asks every shard how it is. It returns nil in a cluster of one.
	Shards func(context.Context) []shard.Summary
	// Shutdown asks the node to stop, and does not wait.
	Shutdown func()
}

type service struct {
	Options
	replica  *replica.Replica
	sessions *session.Server
}

// Register adds the commands to a server that has not started.
func Register(r *replica.Replica, sessions *session.Server, o Options) {
	a := &service{Options: o, replica: r, sessions: sessions}
	sessions.Add(command.Connection, a.waitCommands())
	sessions.Add(command.Server, a.mirrorCommands())
	sessions.Add(command.Server, slices.Concat(a.configCommands(), a.userCommands(), a.introspectionCommands(),
		a.nodeCommands(), a.operationCommands(), a.syncCommands(), refusedCommands()))
}

func (a *service) nodeCommands() []session.Command {
	const admin = command.Admin | command.NoScript
	return []session.Command{
		{Name: "time", Arity: 1, Flags: command.Fast, Traits: session.Early, Run: a.serverTime,
			Summary: "Returns the cluster's time."},
		{Name: "role", Arity: 1, Flags: admin | command.Fast, Traits: session.Early, Run: a.role,
			Summary: "Says master, since every node takes writes, or slave on the read-only port."},
		{Name: "debug|digest", Arity: 2, Flags: admin, Traits: session.Early | session.Waits, Run: a.debugDigest,
			Summary: "Returns a hash of this node's keys."},
		{Name: "save", Arity: 1, Flags: admin | command.NoMulti, Traits: session.Waits, Run: a.save,
			Summary: "Takes a snapshot on this node."},
		{Name: "bgsave", Arity: -1, Flags: admin, Run: a.backgroundSave("Background saving started"),
			Summary: "Starts a snapshot on this node."},
		{Name: "bgrewriteaof", Arity: 1, Flags: admin,
			Run:     a.backgroundSave("Background append only file rewriting started"),
			Summary: "Starts a snapshot, which shortens the log."},
		{Name: "lastsave", Arity: 1, Flags: command.Admin | command.Fast, Traits: session.Early, Run: a.lastSave,
			Summary: "Returns the time of this node's latest snapshot."},
		{Name: "shutdown", Arity: -1, Flags: admin | command.NoMulti, Traits: session.Early, Run: a.shutdown,
			Summary: "Stops this node."},
		{Name: "lolwut", Arity: -1, Flags: command.Fast, Traits: session.Early, Run: a.lolwut,
			Summary: "Names the server."},
		{Name: "module|list", Arity: 2, Flags: admin, Traits: session.Early, Run: session.Answer(reply.List()),
			Summary: "Returns no modules."},
	}
}

func refusedCommands() []session.Command {
	const (
		admin      = command.Admin | command.NoScript
		noReplicas = "ERR Mayfly replicates through Raft: start a node with --join to add it, " +
			"or use 'mayfly import --from' to copy a Redis"
		noModules = "ERR Mayfly has no modules: use Lua scripts or functions"
		noCluster = "ERR This instance has cluster support disabled"
	)
	refused := func(name string, arity int, flags command.Flags, message string) session.Command {
		// These are meant for another kind of server, and some carry its password.
		return session.Command{Name: name, Arity: arity, Flags: flags, Traits: session.Early | session.Secret,
			Run: session.Refuse(message), Summary: "Is refused, with what to do instead."}
	}
	// Clients fall back to one server only on Redis's own words.
	cluster, asking := refused("cluster", -2, 0, noCluster), refused("asking", 1, command.Fast, noCluster)
	cluster.Summary = "Says which shard has which slots, on the cluster port. Other ports refuse it."
	asking.Summary = "Does nothing, on the cluster port. Other ports refuse it."
	return []session.Command{
		refused("replicaof", 3, admin, noReplicas),
		refused("slaveof", 3, admin, noReplicas),
		refused("failover", -1, admin, "ERR Mayfly elects its own leader: use 'mayfly transfer' to move it"),
		refused("migrate", -6, admin, "ERR Mayfly does not connect to other servers: "+
			"use DUMP and RESTORE, or 'mayfly backup'"),
		refused("module|load", -3, admin, noModules),
		refused("module|loadex", -3, admin, noModules),
		refused("module|unload", 3, admin, noModules),
		cluster, asking,
	}
}

func (a *service) role(c *session.Session, _ [][]byte) error {
	out, offset := c.Reply(), int64(a.replica.Cluster.Status().AppliedIndex)
	host, port, isReplica := c.ClusterPrimary()
	if c.OnReplicaPort() {
		host, port = a.Master()
	}
	if isReplica || c.OnReplicaPort() {
		number, _ := strconv.Atoi(port) // it is 0 for a port given by name
		out.Array(5)
		out.BulkString("slave")
		out.BulkString(host)
		out.Int(number)
		out.BulkString("connected")
		out.Int64(offset)
		return nil
	}
	out.Array(3)
	out.BulkString("master")
	out.Int64(offset)
	out.Array(0)
	return nil
}

func (a *service) debugDigest(c *session.Session, _ [][]byte) error {
	a.replica.TryBarrier()
	digest, err := a.replica.Machine.Digest()
	if err != nil {
		return resp.Errorf("ERR %v", err)
	}
	c.Reply().Status(digest)
	return nil
}

func (a *service) shutdown(c *session.Session, args [][]byte) error {
	for _, arg := range args[1:] {
		if resp.Is(arg, "abort") {
			return resp.Error("ERR No shutdown in progress.")
		}
		// The log holds every write, so there is nothing to choose.
		if !slices.Contains([]string{"save", "nosave", "now", "force"}, strings.ToLower(string(arg))) {
			return resp.ErrSyntax
		}
	}
	a.Logger.Info("stopping at a client's SHUTDOWN", "client", c.Conn().RemoteAddr())
	a.Shutdown()
	c.Conn().Stop()
	return nil
}

func (a *service) lolwut(c *session.Session, _ [][]byte) error {
	c.Reply().Text("Mayfly " + a.Version + ", following Redis ver. " + session.RedisVersion + "\n")
	return nil
}

func (a *service) serverTime(c *session.Session, _ [][]byte) error {
	micros := a.replica.Cluster.NowMicros()
	c.Reply().Strings(strconv.FormatInt(micros/1e6, 10), strconv.FormatInt(micros%1e6, 10))
	return nil
}
