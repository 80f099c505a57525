package setting

import (
	"errors"
	"fmt"
	"math"

	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/bloom"
	"github.com/mayfly/mayfly/keyspace/stream"
)

const most = math.MaxInt32

var table = []*Setting{
	{Name: "requirepass", Secret: true, Help: "password of the default user",
		field: text(func(v *Values) *string { return &v.RequirePass }, "PASSWORD")},
	{Name: "protected-mode", Default: "yes", Help: "with no password, serve loopback clients only",
		field: yesNo(func(v *Values) *bool { return &v.ProtectedMode })},
	{Name: "request-timeout", Default: "2500", Help: "milliseconds a command waits for a quorum",
		field: integer(func(v *Values) *int { return &v.RequestTimeoutMs }, 10, 3600_000).in(milliseconds)},
	{Name: "proto-max-bulk-len", Default: "64mb", Help: "size of the largest command",
		field: memory(func(v *Values) *int { return &v.MaxCommandBytes }, 1<<20, 512<<20)},
	{Name: "client-query-buffer-limit", Default: "256mb",
		Help:  "input that one client may have waiting, as in a transaction",
		field: memory(func(v *Values) *int { return &v.QueryBufferBytes }, 1<<20, 1<<30)},
	{Name: "client-output-buffer-limit", Default: "normal 2gb 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60",
		Help: "unread replies at which a client is cut off: class, hard, soft, seconds", field: outputField},
	{Name: "maxmemory-clients", Default: "1gb", Level: level.Two, field: clientMemoryField,
		Help: "memory of all clients of a node, past which the largest are closed; 0 is no limit"},
	{Name: "maxclients", Default: "10000", Help: "connections that one node accepts",
		field: integer(func(v *Values) *int { return &v.MaxClients }, 1, most)},
	{Name: "client-scope", Default: "node", Level: level.Two,
		Help:  "whose clients PUBSUB, PUBLISH's count and CLIENT LIST, KILL, UNBLOCK and PAUSE cover",
		field: oneOf(func(v *Values) *Scope { return &v.ClientScope }, NodeScope, ClusterScope)},
	{Name: "timeout", Default: "0", Help: "seconds after which an idle client is closed; 0 is never",
		field: integer(func(v *Values) *int { return &v.IdleSeconds }, 0, most).in(seconds)},
	{Name: "tcp-keepalive", Default: "300", Help: "seconds between keep-alive probes of a client; 0 is none",
		field: integer(func(v *Values) *int { return &v.KeepAliveSeconds }, 0, most).in(seconds)},
	{Name: "slowlog-log-slower-than", Default: "10000",
		Help:  "microseconds of execution that put a command in SLOWLOG; -1 is never",
		field: integer(func(v *Values) *int { return &v.SlowlogMicros }, -1, math.MaxInt).in(microseconds)},
	{Name: "slowlog-max-len", Default: "128", Help: "commands that SLOWLOG keeps",
		field: integer(func(v *Values) *int { return &v.SlowlogLen }, 0, math.MaxInt)},
	{Name: "latency-monitor-threshold", Default: "0", Help: "milliseconds that put an event in LATENCY; 0 is off",
		field: integer(func(v *Values) *int { return &v.LatencyMs }, 0, math.MaxInt).in(milliseconds)},
	{Name: "latency-tracking", Default: "yes", Level: level.Two, Help: "keep a histogram of each command's times",
		field: yesNo(func(v *Values) *bool { return &v.LatencyTracking })},
	{Name: "latency-tracking-info-percentiles", Default: "50 99 99.9", Level: level.Two, field: percentilesField,
		Help: "percentiles that INFO latencystats gives"},
	{Name: "tracking-table-max-keys", Default: "1000000",
		Help:  "keys that a node remembers for CLIENT TRACKING; 0 is no limit",
		field: integer(func(v *Values) *int { return &v.TrackingMaxKeys }, 0, math.MaxInt)},
	{Name: "acllog-max-len", Default: "128", Level: level.Two, Help: "entries that ACL LOG keeps",
		field: integer(func(v *Values) *int { return &v.ACLLogLen }, 0, 10000)},
	{Name: "loglevel", Default: "notice", Level: level.Two, field: logLevelField,
		Help: "the lowest level to log; --log-level under Redis's names"},

	{Name: "databases", Default: "16", Shared: true, AtStart: true, Level: level.Two,
		Help:  "databases that clients may use",
		field: databasesField()},
	{Name: "sharded-databases", Default: "0", Shared: true, Level: level.Two, field: shardedField,
		Help: "databases whose keys are spread over the shards; the others stay whole on main"},
	{Name: "rename-command", Shared: true, AtStart: true, Secret: true, Level: level.Two, field: renamesField,
		Help: "new names for commands, in scripts too; an empty one removes the command"},

	{Name: "expire-strategy", Default: "deadline", Shared: true,
		Help:  "how the leader finds expired keys: deadline, sample or lazy",
		field: oneOf(func(v *Values) *Strategy { return &v.Strategy }, Deadline, Sample, Lazy)},
	{Name: "hz", Default: "10", Shared: true, Help: "slow expiry cycles a second",
		field: hzField()},
	{Name: "active-expire-effort", Default: "1", Shared: true, Help: "1 to 10: raises the expiry cycle's budgets",
		field: integer(func(v *Values) *int { return &v.ExpireEffort }, 1, 10)},
	{Name: "expire-workers", Default: "1", Help: "goroutines that find and apply a large expiry",
		field: integer(func(v *Values) *int { return &v.ExpireWorkers }, 1, 16)},
	{Name: "notify-keyspace-events", Shared: true, Help: "classes of keyspace events to publish", field: eventsField},

	{Name: "maxmemory", Default: "0", Shared: true, Help: "limit on the size of the data; 0 is none",
		field: memory(func(v *Values) *int64 { return &v.MaxMemory }, 0, math.MaxInt64)},
	{Name: "maxmemory-policy", Default: "noeviction", Shared: true, Help: "which keys go at maxmemory",
		field: oneOf(func(v *Values) *Policy { return &v.Policy }, VolatileLRU, VolatileLFU, VolatileRandom,
			VolatileTTL, AllKeysLRU, AllKeysLFU, AllKeysRandom, NoEviction)},
	{Name: "maxmemory-samples", Default: "5", Shared: true, Help: "keys compared for each one evicted",
		field: integer(func(v *Values) *int { return &v.Samples }, 1, 64)},
	{Name: "lfu-log-factor", Default: "10", Shared: true, Help: "how slowly the LFU counter rises",
		field: integer(func(v *Values) *int { return &v.LFULogFactor }, 0, most)},
	{Name: "lfu-decay-time", Default: "1", Shared: true,
		Help:  "idle minutes that take one off the LFU counter; 0 is never",
		field: integer(func(v *Values) *int { return &v.LFUDecayMinutes }, 0, most).in(minutes)},

	workLimit("command-work-limit", "one command", func(v *Values) *int { return &v.CommandWorkLimit }),
	workLimit("transaction-work-limit", "the writes of one transaction",
		func(v *Values) *int { return &v.TransactionWorkLimit }),
	workLimit("script-work-limit", "one script or function", func(v *Values) *int { return &v.ScriptWorkLimit }),
	{Name: "script-memory-limit", Default: "512mb", Shared: true, Level: level.Two,
		Help:  "most memory that one script or function may hold at a time",
		field: memory(func(v *Values) *int64 { return &v.ScriptMemoryLimit }, 1<<20, 1<<40)},

	{Name: "once-ttl", Default: "300", Shared: true, Level: level.Two,
		Help:  "seconds for which ONCE keeps a token and its reply",
		field: integer(func(v *Values) *int { return &v.OnceTTLSeconds }, 1, most).in(seconds)},
	{Name: "once-max-bytes", Default: "256mb", Shared: true, Level: level.Two,
		Help:  "size of all ONCE tokens and their replies, at which a new one is refused",
		field: memory(func(v *Values) *int64 { return &v.OnceMaxBytes }, 1<<10, 1<<40)},

	encodingCount("hash-max-listpack-entries", "hash-max-ziplist-entries", "512", "fields in a packed hash",
		func(v *Values) *int { return &v.HashPackedEntries }),
	encodingSize("hash-max-listpack-value", "hash-max-ziplist-value", "64",
		"bytes of a field or value in a packed hash", func(v *Values) *int { return &v.HashPackedValue }),
	encodingCount("set-max-intset-entries", "", "512", "members in a packed set of integers",
		func(v *Values) *int { return &v.SetIntEntries }),
	encodingCount("set-max-listpack-entries", "", "128", "members in any other packed set",
		func(v *Values) *int { return &v.SetPackedEntries }),
	encodingSize("set-max-listpack-value", "", "64", "bytes of a member in a packed set",
		func(v *Values) *int { return &v.SetPackedValue }),
	encodingCount("zset-max-listpack-entries", "zset-max-ziplist-entries", "128", "members in a packed sorted set",
		func(v *Values) *int { return &v.ZSetPackedEntries }),
	encodingSize("zset-max-listpack-value", "zset-max-ziplist-value", "64", "bytes of a member in a packed sorted set",
		func(v *Values) *int { return &v.ZSetPackedValue }),
	{Name: "list-max-listpack-size", Aliases: []string{"list-max-ziplist-size"}, Default: "-2", Shared: true,
		Help:  "elements in a packed list, or -1 to -5 for 4 to 64 KiB",
		field: integer(func(v *Values) *int { return &v.ListPackedSize }, -most-1, most)},
	encodingCount("list-compress-depth", "", "0", "accepted for Redis's sake; lists are not compressed",
		func(v *Values) *int { return &v.ListCompressDepth }),
	encodingCount("stream-node-max-entries", "", "100", "entries in a block of a stream",
		func(v *Values) *int { return &v.StreamNodeEntries }),
	encodingSize("stream-node-max-bytes", "", "4096", "bytes in a block of a stream",
		func(v *Values) *int { return &v.StreamNodeBytes }),
	{Name: "stream-idmp-duration", Default: "100", Shared: true, Level: level.Two,
		Help:  "seconds for which a stream recognises a repeated XADD IDMP, unless XCFGSET says otherwise",
		field: integer(func(v *Values) *int { return &v.StreamIdmpSeconds }, 1, stream.MaxRetentionSeconds)},
	{Name: "stream-idmp-maxsize", Default: "100", Shared: true, Level: level.Two,
		Help:  "messages of each producer that a stream recognises, unless XCFGSET says otherwise",
		field: integer(func(v *Values) *int { return &v.StreamIdmpCount }, 1, stream.MaxRetentionCount)},
	encodingSize("hll-sparse-max-bytes", "", "3000", "bytes in a sparse HyperLogLog",
		func(v *Values) *int { return &v.HLLSparseBytes }),
	{Name: "bf-error-rate", Default: "0.01", Shared: true, Level: level.Two,
		Help:  "share of false positives in a Bloom filter that is made by adding to it",
		field: fraction(func(v *Values) *float64 { return &v.BloomErrorRate })},
	{Name: "bf-initial-size", Default: "100", Shared: true, Level: level.Two,
		Help:  "items that such a filter holds before it first grows",
		field: integer(func(v *Values) *int { return &v.BloomCapacity }, 1, bloom.MaxFirstCapacity)},
	{Name: "bf-expansion-factor", Default: "2", Shared: true, Level: level.Two,
		Help:  "capacity of a Bloom filter's new layer over that of its last, or 0 for filters that do not grow",
		field: integer(func(v *Values) *int { return &v.BloomExpansion }, 0, bloom.MaxExpansion)},
}

// workLimit is a replicated limit in the units of package meter.
func workLimit(name, of string, at func(*Values) *int) *Setting {
	return &Setting{Name: name, Default: "1500000000", Shared: true, Level: level.Two,
		Help:  "most work of " + of + ", in units of about a nanosecond; 0 is no limit",
		field: integer(at, 0, math.MaxInt)}
}

// encodingSize is a replicated threshold in bytes at which a value changes its layout.
func encodingSize(name, oldName, preset, help string, at func(*Values) *int) *Setting {
	s := &Setting{Name: name, Default: preset, Shared: true, Help: help, field: memory(at, 0, math.MaxInt)}
	if oldName != "" {
		s.Aliases = []string{oldName}
	}
	return s
}

// encodingCount is such a threshold in elements. It too takes suffixes such as k.
func encodingCount(name, oldName, preset, help string, at func(*Values) *int) *Setting {
	s := encodingSize(name, oldName, preset, help, at)
	s.placeholder, s.unit = "N", ""
	return s
}

// hzField brings a value outside 1 to 500 into that range, as Redis does.
func hzField() field {
	const fastest = 500
	f := number(func(v *Values) *int { return &v.Hz }, 0, most, func(s string) (int64, error) {
		n, err := parseInteger(s)
		if n >= 0 {
			n = min(max(n, 1), fastest)
		}
		return n, err
	})
	f.bounds = describeBounds(1, fastest)
	return f
}

func databasesField() field {
	const most = keyspace.MaxDatabases
	return number(func(v *Values) *int { return &v.Databases }, 1, most, func(s string) (int64, error) {
		n, err := parseInteger(s)
		if n > most {
			err = fmt.Errorf("the log and the snapshots have room for %d: tell further sets of keys apart by a prefix",
				most)
		}
		return n, err
	})
}

// shardedField holds a set of databases as its text, such as 0,2-3.
var shardedField = field{
	placeholder: "LIST",
	set: func(v *Values, s string) error {
		set, err := shard.ParseSet(s, keyspace.MaxDatabases)
		if err == nil && set.Empty() {
			err = errors.New("at least one database must be named")
		}
		if err == nil {
			v.ShardedDatabases = set.String()
		}
		return err
	},
	get: func(v *Values) string { return v.ShardedDatabases },
}
