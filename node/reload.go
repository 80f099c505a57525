package node

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/setting"
)

// Check returns all that Start would refuse in the configuration, as far as that can
// be known with no port and no data folder. It reads the files of TLS and of users.
func (c Config) Check() error {
	problems := []error{c.complete()}
	sessions, err := idleSessions()
	if err != nil {
		return err
	}
	defer sessions.Close()
	isCommand := func(name []byte) bool { return sessions.Table().Named(name) != nil }
	for _, name := range slices.Sorted(maps.Keys(c.Settings)) {
		values, err := setting.Resolve(map[string]string{name: c.Settings[name]})
		if err == nil {
			err = values.Renames.Check(isCommand)
		}
		problems = append(problems, err)
	}
	_, tlsErr := loadCertificates(c.TLS, c.Logger)
	_, usersErr := c.fileUsers(isCommand)
	membership := c.clusterConfig()
	return errors.Join(append(problems, tlsErr, usersErr, c.checkAddresses(), membership.Check())...)
}

func (c *Config) checkAddresses() error {
	var problems []error
	lists := []string{c.Listen, c.TLS.Listen, c.HTTPListen, c.SentinelListen, c.ReplicaListen, c.ClusterListen}
	for _, list := range lists {
		for addr := range strings.SplitSeq(list, ",") {
			if addr == "" || addr == noTCP {
				continue
			}
			_, port, err := net.SplitHostPort(addr)
			if err == nil {
				_, err = net.LookupPort("tcp", port)
			}
			if err != nil {
				problems = append(problems, fmt.Errorf("cannot listen at %s: %w", addr, err))
			}
		}
	}
	return errors.Join(problems...)
}

// Reload takes from cfg what a running node can change: Settings, other than those that are fixed at the start,
// with their Sources and LogLevel; the files and protocols of TLS; the cluster's secrets; and the users, if
// their file has changed. It passes over the rest, but refuses a change to who may connect that needs a restart.
//
// A configuration that it refuses changes nothing. Users come last, and need a quorum.
func (n *Node) Reload(cfg Config) error {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	old := n.config.Load()
	if err := cfg.Check(); err != nil {
		return err
	}
	users, err := cfg.fileUsers(n.isCommand)
	if err != nil {
		return err
	}
	certs, err := loadCertificates(cfg.TLS, old.Logger)
	switch {
	case err != nil:
		return err
	case !n.ports.certs.canBecome(certs):
		return errors.New("changing which ports have TLS, or whether clients show a certificate, takes a restart")
	case cfg.SentinelPassword != old.SentinelPassword:
		return errors.New("changing sentinel-password takes a restart")
	}
	settings, err := keepFixedSettings(cfg.startupSettings(), old.startupSettings())
	if err != nil {
		return err
	}
	if err := n.replica.Cluster.ChangeSecrets(cfg.clusterConfig()); err != nil {
		return err
	}
	n.ports.certs.become(certs)
	next := *old
	next.Settings, next.Sources, next.TLS = settings, cfg.Sources, cfg.TLS
	next.ACLFile, next.Users = cfg.ACLFile, cfg.Users
	next.ClusterSecret, next.AcceptedClusterSecret = cfg.ClusterSecret, cfg.AcceptedClusterSecret
	before := n.replica.OwnSettings()
	if err := n.replica.Reconfigure(settings, cfg.Sources); err != nil {
		return err
	}
	n.config.Store(&next)
	changed := changedSettings(before, n.replica.OwnSettings())
	if next.ClusterSecret != old.ClusterSecret || next.AcceptedClusterSecret != old.AcceptedClusterSecret {
		changed = append(changed, "cluster-secret")
	}
	if next.TLS != old.TLS {
		changed = append(changed, "tls")
	}
	old.AuditLogger.Info("audit", "action", "reload", "by", "the node's owner", "changed", strings.Join(changed, " "))
	if users == nil {
		return nil
	}
	change, err := n.replica.LoadUsers(users, false)
	if err != nil {
		return fmt.Errorf("all is reloaded but the users: %w", err)
	}
	if change.Set != nil || change.Deleted != nil {
		old.AuditLogger.With("action", "ACL LOAD", "by", "reload").Info("audit", change.LogAttributes()...)
	}
	return nil
}

// keepFixedSettings returns the new settings, with the old values of those that hold from a node's start.
func keepFixedSettings(next, old map[string]string) (map[string]string, error) {
	if next["rename-command"] != old["rename-command"] {
		return nil, errors.New("changing rename-command takes a restart")
	}
	maps.DeleteFunc(next, func(name, _ string) bool { return setting.Find(name).AtStart })
	for name, value := range old {
		if setting.Find(name).AtStart {
			next[name] = value
		}
	}
	return next, nil
}

func changedSettings(old, next *setting.Values) (names []string) {
	for _, s := range setting.All() {
		if s.Get(old) != s.Get(next) {
			names = append(names, s.Name)
		}
	}
	return names
}
