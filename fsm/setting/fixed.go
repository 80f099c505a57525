package setting

import (
	"errors"
	"slices"
	"strings"
)

// fixed is a setting of Redis's that has one value here. The values after the first mean the same.
func fixed(names, reason string, values ...string) *Setting {
	list := strings.Fields(names)
	return &Setting{Name: list[0], Aliases: list[1:], Default: values[0], Reason: reason, field: field{
		get: func(*Values) string { return values[0] },
		set: func(_ *Values, s string) error {
			if !slices.ContainsFunc(values, func(value string) bool { return strings.EqualFold(value, s) }) {
				return errors.New(reason)
			}
			return nil
		},
	}}
}

func harmless(s *Setting) *Setting {
	s.Harmless = true
	return s
}

func atStart(s *Setting) *Setting {
	s.AtStart = true
	return s
}

func fixedSettings() []*Setting {
	const (
		logged    = "every write is kept in the Raft log, and a node takes snapshots as that grows"
		joins     = "Mayfly follows no Redis: copy one with 'mayfly import --from', or add a node with --join"
		goCiphers = "Mayfly offers the cipher suites that Go holds to be secure"
		bySecret  = "traffic between nodes is authenticated and encrypted by --cluster-secret: set that instead"
		byTickets = "Mayfly resumes TLS sessions by Go's tickets, which have no settings"
	)
	return []*Setting{
		harmless(fixed("save", logged, "")),
		harmless(fixed("appendonly", logged, "yes")),
		harmless(fixed("appendfsync", "the flag --fsync decides it when a node starts", "always")),
		harmless(fixed("masterauth", joins, "")),
		atStart(harmless(fixed("daemonize", "Mayfly stays in the foreground, for a service manager to run", "no"))),
		atStart(harmless(fixed("syslog-enabled", "Mayfly logs to standard error or to logfile", "no"))),
		atStart(fixed("replicaof slaveof", joins, "", "no one")),
		atStart(fixed("cluster-enabled", "clients in cluster mode have a port of their own, --cluster-listen", "no")),
		fixed("acl-pubsub-default", "give a user the rule allchannels with ACL SETUSER", "resetchannels"),
		fixed("min-replicas-to-write min-slaves-to-write",
			"a write needs a majority of the voters: choose their number with --bootstrap-expect", "0"),
		fixed("locale-collate", "SORT ALPHA compares bytes, so that all nodes agree", "", "C", "POSIX"),
		fixed("tls-cluster", bySecret, "no"),
		fixed("tls-replication", bySecret, "no"),
		fixed("tls-client-cert-file", bySecret, ""),
		fixed("tls-client-key-file", bySecret, ""),
		fixed("tls-client-key-file-pass", bySecret, ""),
		fixed("tls-dh-params-file", "Mayfly agrees on keys by elliptic curves only", ""),
		fixed("tls-session-caching", byTickets, "yes"),
		fixed("tls-session-cache-timeout", byTickets, "300"),
		fixed("hide-user-data-from-log", "an error in the log may quote a key or a name", "no"),
		fixed("tls-ciphers", goCiphers, ""),
		fixed("tls-ciphersuites", goCiphers, ""),
		fixed("tls-ca-cert-dir", "put the authorities in one file, and name it in tls-ca-cert-file", ""),
		fixed("tls-key-file-pass", "the key in tls-key-file must not be encrypted", ""),
	}
}
