package node

import (
	"cmp"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/setting"
)

// startupSettings are Settings, with loglevel at the logger's level unless it is given.
func (c *Config) startupSettings() map[string]string {
	settings := map[string]string{}
	if c.LogLevel != nil {
		settings["loglevel"] = string(nameOfLogLevel(c.LogLevel.Level()))
	}
	maps.Copy(settings, c.Settings)
	return settings
}

// logLevels gives the lowest level to log for each of Redis's names. Errors are always logged.
var logLevels = map[setting.LogLevel]slog.Level{
	"debug": slog.LevelDebug, "verbose": slog.LevelInfo, "notice": slog.LevelInfo, "warning": slog.LevelWarn,
	"nothing": slog.LevelError,
}

func nameOfLogLevel(level slog.Level) setting.LogLevel {
	for _, name := range []setting.LogLevel{"debug", "notice", "warning"} {
		if level <= logLevels[name] {
			return name
		}
	}
	return "nothing"
}

// setLogLevel follows the setting loglevel.
func (c *Config) setLogLevel(name setting.LogLevel) {
	if c.LogLevel != nil {
		c.LogLevel.Set(logLevels[name])
	}
}

// described gives the rest of the configuration under the names that tools ask CONFIG GET for.
func (n *Node) described() map[string]string {
	c, ls := n.config.Load(), &n.ports
	var hosts []string
	for _, l := range ls.clients {
		if addr, ok := l.Addr().(*net.TCPAddr); ok && !slices.Contains(hosts, addr.IP.String()) {
			hosts = append(hosts, addr.IP.String())
		}
	}
	port, tlsPort := strconv.Itoa(ls.port()), "0"
	if ls.secure != nil {
		_, tlsPort, _ = net.SplitHostPort(ls.secure.Addr().String())
	}
	authClients := "no"
	if c.TLS.CACertFile != "" {
		authClients = "yes"
	}
	return map[string]string{
		"bind": strings.Join(hosts, " "), "port": port, "dir": c.Dir, "reads": c.Reads, "logfile": c.LogFile,
		"unixsocket": c.UnixSocket, "unixsocketperm": strconv.FormatUint(uint64(c.UnixSocketPerm), 8),
		"tls-port": tlsPort, "tls-cert-file": c.TLS.CertFile, "tls-key-file": c.TLS.KeyFile,
		"tls-ca-cert-file": c.TLS.CACertFile, "tls-auth-clients": cmp.Or(c.TLS.AuthClients, authClients),
		"tls-protocols": cmp.Or(c.TLS.Protocols, defaultProtocols), "aclfile": c.ACLFile,
	}
}

// sources says where each part of the configuration was given.
func (n *Node) sources() map[string]string {
	sources := map[string]string{}
	maps.Copy(sources, n.config.Load().Sources)
	return sources
}
