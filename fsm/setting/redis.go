package setting

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/level"
)

// Redis returns the rest of Redis's settings, which have no flag. Each is either
// fixed, with a Reason, or is accepted and can be read back, with no effect.
func Redis() []*Setting { return redisTable }

var redisTable = slices.Concat(fixedSettings(), inertSettings())

// mostInert is the room that Values has for settings with no effect. They are
// in an array so that a copy of Values shares nothing.
const mostInert = 128

// Each word is name=default. Other names for a setting follow its own, after commas.
const (
	inertWords = `active-defrag-cycle-max=25 active-defrag-cycle-min=1 active-defrag-ignore-bytes=104857600
		active-defrag-max-scan-fields=1000 active-defrag-threshold-lower=10 active-defrag-threshold-upper=100
		activedefrag=no activerehashing=yes aof-load-truncated=yes aof-rewrite-incremental-fsync=yes
		aof-timestamp-enabled=no aof-use-rdb-preamble=yes auto-aof-rewrite-min-size=67108864
		auto-aof-rewrite-percentage=100 bind-source-addr= busy-reply-threshold,lua-time-limit=5000
		cluster-allow-pubsubshard-when-down=yes cluster-allow-reads-when-down=no cluster-allow-replica-migration=yes
		cluster-announce-bus-port=0 cluster-announce-hostname= cluster-announce-human-nodename= cluster-announce-ip=
		cluster-announce-port=0 cluster-announce-tls-port=0 cluster-compatibility-sample-ratio=0
		cluster-link-sendbuf-limit=0 cluster-migration-barrier=1 cluster-node-timeout=15000
		cluster-preferred-endpoint-type=ip cluster-replica-no-failover,cluster-slave-no-failover=no
		cluster-replica-validity-factor,cluster-slave-validity-factor=10 cluster-require-full-coverage=yes
		crash-log-enabled=yes crash-memcheck-enabled=yes dynamic-hz=yes ignore-warnings=
		jemalloc-bg-thread=yes lazyfree-lazy-eviction=no lazyfree-lazy-expire=no lazyfree-lazy-server-del=no
		lazyfree-lazy-user-del=no lazyfree-lazy-user-flush=no masteruser= max-new-connections-per-cycle=10
		max-new-tls-connections-per-cycle=1 maxmemory-eviction-tenacity=10
		min-replicas-max-lag,min-slaves-max-lag=10 no-appendfsync-on-rewrite=no oom-score-adj=no
		oom-score-adj-values=0+200+800 proc-title-template={title}+{listen-addr}+{server-mode}
		propagation-error-behavior=ignore rdb-del-sync-files=no rdb-save-incremental-fsync=yes rdbcompression=yes
		repl-backlog-size=1048576 repl-backlog-ttl=3600 repl-disable-tcp-nodelay=no repl-diskless-load=disabled
		repl-diskless-sync=yes repl-diskless-sync-delay=5 repl-diskless-sync-max-replicas=0
		repl-ping-replica-period,repl-ping-slave-period=10 repl-timeout=60 replica-announce-ip,slave-announce-ip=
		replica-announce-port,slave-announce-port=0 replica-announced=yes replica-full-sync-buffer-limit=0
		replica-ignore-disk-write-errors=no replica-ignore-maxmemory,slave-ignore-maxmemory=yes
		replica-lazy-flush,slave-lazy-flush=no replica-priority,slave-priority=100
		replica-read-only,slave-read-only=yes replica-serve-stale-data,slave-serve-stale-data=yes
		sanitize-dump-payload=no shutdown-on-sigint=default shutdown-on-sigterm=default shutdown-timeout=10
		stop-writes-on-bgsave-error=yes tls-prefer-server-ciphers=no tls-session-cache-size=20480`
	inertAtStartWords = `always-show-logo=no aof-rewrite-cpulist,aof_rewrite_cpulist= appenddirname=appendonlydir
		appendfilename=appendonly.aof bgsave-cpulist,bgsave_cpulist= bio-cpulist,bio_cpulist=
		cluster-config-file=nodes.conf cluster-port=0 dbfilename=dump.rdb disable-thp=yes enable-debug-command=no
		enable-module-command=no enable-protected-configs=no io-threads=1 pidfile= rdbchecksum=yes
		server-cpulist,server_cpulist= set-proc-title=yes socket-mark-id=0 supervised=no syslog-facility=local0
		syslog-ident=redis tcp-backlog=511`
)

// Most settings show their kind by their default. These take further words.
var inertChoices = map[string]string{
	"oom-score-adj": "no yes relative absolute", "sanitize-dump-payload": "no yes clients",
	"supervised": "upstart systemd auto no", "enable-debug-command": "no yes local",
	"enable-module-command": "no yes local", "enable-protected-configs": "no yes local",
	"repl-diskless-load":              "disabled on-empty-db swapdb",
	"cluster-preferred-endpoint-type": "ip hostname unknown-endpoint",
	"propagation-error-behavior":      "ignore panic panic-on-replicas",
}

func inertSettings() []*Setting {
	var all []*Setting
	add := func(words string, atStart bool) {
		for word := range strings.FieldsSeq(words) {
			list, preset, _ := strings.Cut(word, "=")
			names, slot := strings.Split(list, ","), len(all)
			at := func(v *Values) *string { return &v.inert[slot] }
			all = append(all, &Setting{Name: names[0], Aliases: names[1:], AtStart: atStart, Level: level.Two,
				Default: strings.ReplaceAll(preset, "+", " "), field: inertField(at, names[0], preset)})
		}
	}
	add(inertWords, false)
	add(inertAtStartWords, true)
	return all
}

// longestInert bounds what a setting with no effect adds to the replicated state.
const longestInert = 4096

func inertField(at func(*Values) *string, name, preset string) field {
	if choices, ok := inertChoices[name]; ok {
		return oneOf(at, strings.Fields(choices)...)
	}
	_, notNumber := parseInteger(preset)
	f := text(at, "TEXT")
	f.set = func(v *Values, s string) error {
		switch {
		case len(s) > longestInert:
			return errors.New("argument is too long")
		case preset == "yes" || preset == "no":
			s = strings.ToLower(s)
			if s != "yes" && s != "no" {
				return errors.New("argument must be 'yes' or 'no'")
			}
		case notNumber == nil:
			n, err := ParseMemory(s)
			if err != nil {
				return errors.New("argument couldn't be parsed into an integer")
			}
			s = strconv.FormatInt(n, 10)
		}
		*at(v) = s
		return nil
	}
	return f
}
