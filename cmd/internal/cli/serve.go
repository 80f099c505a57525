package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"strconv"

	"github.com/mayfly/mayfly/node"
)

const defaultHTTPAddr = "127.0.0.1:8379"

func init() {
	register(command{
		name:     "serve",
		summary:  "run one node",
		operands: []string{"[FILE]"},
		about: `Run one node until SIGTERM or Ctrl-C. With no flags it is a cluster of one on 127.0.0.1:6379.
FILE is a config file, as for --config. SIGHUP reloads it.

For a cluster of three, run this on each of the hosts a, b and c, in any order:

  export MAYFLY_CLUSTER_SECRET=... MAYFLY_REQUIREPASS=...
  mayfly serve --id a --dir /var/lib/mayfly --listen 0.0.0.0:6379 --advertise a:6379 \
      --peer-listen 0.0.0.0:7379 --peer-advertise a:7379 \
      --join a:7379,b:7379,c:7379 --bootstrap-expect 3

To add a node later, give it --join and leave out --bootstrap-expect.`,
		declare: declareServe,
	})
}

// serveFlags are all that describes one node.
type serveFlags struct {
	*nodeFlags
	file      *configFile
	container *containerFlags
}

func declareServeFlags(f *flags) *serveFlags {
	// The groups of this command come first in --help, but fill the shared configuration.
	identity, addresses, membership := f.group("Node"), f.group("Addresses"), f.group("Cluster")
	secure := f.group("TLS, for clients, Sentinel and HTTP; the files are read again when they change")
	file := declareConfigFile(f, identity)
	shared := declareNodeFlags(f, "info")
	cfg := &shared.base
	declareSchedule(f, &cfg.Backups)

	identity.StringVar(&cfg.ID, "id", "", "the node's `name`, unique in its cluster; by default the host's name")
	identity.StringVar(&cfg.Dir, "dir", "mayfly-data",
		"`path` of the data folder; a node that loses it is a new member")
	identity.StringVar(&cfg.LogFile, "logfile", "",
		"`file` to log to, in place of standard error; it may be rotated at any time")
	identity.StringVar(&cfg.ACLFile, "aclfile", "",
		"`file` of users, which replace the cluster's when it has changed, or on ACL LOAD")

	addresses.StringVar(&cfg.Listen, "listen", "127.0.0.1:6379",
		"`host:port` for Redis clients, or several with commas between; "+
			"one that starts with - is passed over if it is not available")
	addresses.StringVar(&cfg.UnixSocket, "unixsocket", "",
		"`path` of a Unix socket for Redis clients; with one, --listen may be none")
	addresses.Func("unixsocketperm", "that socket's `mode`, in octal, such as 770", func(text string) error {
		mode, err := strconv.ParseUint(text, 8, 9)
		if err != nil {
			return errors.New("it must be an octal number up to 777")
		}
		cfg.UnixSocketPerm = fs.FileMode(mode)
		return nil
	})
	addresses.StringVar(&cfg.HTTPListen, "http-listen", defaultHTTPAddr,
		"`host:port` for the dashboard, /metrics, /healthz and /readyz")
	addresses.StringVar(&cfg.PeerListen, "peer-listen", "127.0.0.1:7379",
		"`host:port` for other nodes, both TCP and UDP")
	addresses.StringVar(&cfg.Advertise, "advertise", "",
		"`host:port` at which clients reach this node, if not --listen")
	addresses.StringVar(&cfg.PeerAdvertise, "peer-advertise", "",
		"`host:port` at which other nodes reach this one, if not --peer-listen; DNS names work")
	addresses.StringVar(&cfg.SentinelListen, "sentinel-listen", "",
		"`host:port` for the Sentinel protocol, usually port 26379; off by default")
	addresses.StringVar(&cfg.SentinelAdvertise, "sentinel-advertise", "",
		"`host:port` at which clients reach that port, if not --sentinel-listen")
	addresses.StringVar(&cfg.SentinelPassword, "sentinel-password", "",
		"`password` of that port, which only gives out addresses")
	declareSecretFile(f, addresses, "sentinel-password")
	addresses.StringVar(&cfg.ReplicaListen, "replica-listen", "",
		"`host:port` for a read-only port that says it is a replica, and that Sentinel lists; off by default")
	addresses.StringVar(&cfg.ReplicaAdvertise, "replica-advertise", "",
		"`host:port` at which clients reach that port, if not --replica-listen")
	addresses.StringVar(&cfg.ClusterListen, "cluster-listen", "",
		"`host:port` for clients in Redis Cluster mode, which send each command to its shard; off by default")
	addresses.StringVar(&cfg.ClusterAdvertise, "cluster-advertise", "",
		"`host:port` at which clients reach that port, if not --cluster-listen")

	membership.StringSliceVar(&cfg.Join, "join", nil,
		"peer `addresses`, separated by commas, to try until one answers; may include this node's own")
	membership.StringVar(&cfg.Shard, "shard", "main",
		"`name` of the node's shard; outside main, --join must also have a node of main")
	membership.IntVar(&cfg.BootstrapExpect, "bootstrap-expect", 0,
		"form a new cluster once `n` fresh nodes have met; has no effect once there is one")
	membership.StringVar(&cfg.ClusterSecret, "cluster-secret", "",
		"`secret` that authenticates and encrypts traffic between nodes; required off loopback")
	declareSecretFile(f, membership, "cluster-secret")
	membership.StringVar(&cfg.AcceptedClusterSecret, "accept-cluster-secret", "",
		"a second `secret` that other nodes may have, while the secret is being changed or turned on")
	declareSecretFile(f, membership, "accept-cluster-secret")
	membership.BoolVar(&cfg.ClusterSecretOptional, "cluster-secret-optional", false,
		"let in nodes that have no secret, while one is being turned on; only on loopback")
	membership.BoolVar(&cfg.ReadReplica, "read-replica", false, "join as a member that never votes or leads")

	secure.StringVar(&cfg.TLS.CertFile, "tls-cert-file", "", "`file` of the node's certificate; turns TLS on")
	secure.StringVar(&cfg.TLS.KeyFile, "tls-key-file", "", "`file` of its key")
	secure.StringVar(&cfg.TLS.CACertFile, "tls-ca-cert-file", "",
		"`file` of the authorities that sign client certificates")
	secure.StringVar(&cfg.TLS.AuthClients, "tls-auth-clients", "",
		"whether clients must show a certificate (default yes with --tls-ca-cert-file)")
	setPlaceholder(secure, "tls-auth-clients", "yes|optional|no")
	secure.StringVar(&cfg.TLS.Protocols, "tls-protocols", "",
		"`versions` to offer, with spaces between (default TLSv1.2 TLSv1.3)")
	secure.StringVar(&cfg.TLS.Listen, "tls-listen", "",
		"`host:port` for Redis clients with TLS; --listen is then a plain port beside it")
	secure.BoolVar(&cfg.TLS.AllowPlain, "tls-allow-plain", false,
		"take connections both with TLS and without on every port but --tls-listen, while clients move over")
	return &serveFlags{shared, file, declareContainerFlags(f, cfg)}
}

// nodeConfig returns the parsed flags and file as a configuration, which is whole even if there is an error.
func (s *serveFlags) nodeConfig(logs io.Writer) (node.Config, error) {
	cfg, err := s.config(logs)
	s.file.complete(&cfg)
	err = errors.Join(err, s.container.fitMemory(&cfg))
	return cfg, err
}

func (s *serveFlags) warn(cfg node.Config) {
	s.file.warn(cfg)
	for _, note := range s.flags.overruled {
		cfg.Logger.Warn(note)
	}
}

func declareServe(f *flags) action {
	s := declareServeFlags(f)
	return func(ctx context.Context, call invocation) error {
		hangups, stopCatching := catchHangups()
		defer stopCatching()
		logs, err := s.file.openLog(s.base.LogFile, call.stderr)
		if err != nil {
			return err
		}
		cfg, err := s.nodeConfig(logs)
		if err != nil {
			return err
		}
		// A client can change loglevel, and must not be able to hide what it does next.
		cfg.AuditLogger, _ = s.logger(logs, slog.LevelInfo)
		govern := governHeap(ctx)
		n, err := node.Start(cfg)
		if err != nil {
			return err
		}
		govern(n)
		s.warn(cfg)
		go reloadOn(ctx, hangups, f, n, cfg.Logger)
		return runUntilStopped(ctx, n)
	}
}

// runUntilStopped closes the node when ctx ends or the node stops by itself,
// and returns what went wrong, if anything.
func runUntilStopped(ctx context.Context, n *node.Node) error {
	select {
	case <-ctx.Done():
	case <-n.Done():
	}
	closeErr := n.Close()
	return cmp.Or(n.Err(), closeErr)
}
