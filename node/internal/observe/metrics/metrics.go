// Package metrics presents a node's counters to Prometheus.
package metrics

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/node/internal/observe"
	"github.com/mayfly/mayfly/node/internal/observe/history"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/reclaim"
	"github.com/mayfly/mayfly/node/internal/replica"
)

// Handler serves one node's metrics to a user. A scrape reads the node's counters and its
// replica.Summary, and never takes the state's lock. Only in keyCollector can a client choose
// a label's value: the others come from the command table, the map of shards or a fixed list.
func Handler(node *observe.Node, past *history.Recorder) func(http.ResponseWriter, *http.Request, *acl.User) {
	common := prometheus.NewRegistry()
	common.MustRegister(collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	labelled(node.Replica.Shard(), common).MustRegister(collector{node, &past.ExpiryLag})
	return func(w http.ResponseWriter, r *http.Request, user *acl.User) {
		own := prometheus.NewRegistry()
		labelled(node.Replica.Shard(), own).MustRegister(keyCollector{node, past, node.Viewer(user)})
		options := promhttp.HandlerOpts{DisableCompression: true}
		promhttp.HandlerFor(prometheus.Gatherers{common, own}, options).ServeHTTP(w, r)
	}
}

type collector struct {
	*observe.Node
	expiryLag *stats.Histogram
}

// Describe is empty because the node cannot be read before it has started.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	c.raft(ch)
	c.shards(ch)
	c.disk(ch)
	c.backups(ch)
	c.imports(ch)
	c.clients(ch)
	c.data(ch)
	c.expiry(ch)
}

func (c collector) raft(out sink) {
	status := c.Replica.Cluster.Status()
	var voters, alive float64
	for _, m := range status.Members {
		voters += one(m.Voter)
		alive += one(m.Voter && m.Alive)
	}
	out.gauge("node_info", "The node's name and version.", 1, "node", status.Name, "version", c.Version)
	out.gauge("raft_is_leader", "Whether this node leads.", one(status.State == "leader"))
	out.gauge("raft_has_leader", "Whether this node knows a leader.", one(status.LeaderID != ""))
	out.gauge("raft_term", "The current term.", float64(status.Term))
	out.gauge("raft_commit_index", "The last log entry known to be committed.", float64(status.CommitIndex))
	out.gauge("raft_applied_index", "The last log entry applied here.", float64(status.AppliedIndex))
	out.gauge("raft_snapshot_index", "The last log entry in the newest snapshot.", float64(status.SnapshotIndex))
	out.counter("snapshot_failures_total", "Snapshots that could not be written.", float64(status.SnapshotFailures))
	out.gauge("raft_voters", "Members that vote.", voters)
	out.gauge("raft_voters_alive", "Voters that gossip holds to be alive.", alive)
	out.gauge("clock_skew_seconds", "How far this node's clock is ahead of cluster time.", status.Skew.Seconds())
	out.gauge("digest_mismatch", "Whether this node's state differs from the majority's.",
		one(c.Replica.Audit().Verdict == cluster.Differs))
	out.histogram("commit_duration_seconds", "Time from proposing a batch to applying it here.",
		&c.Replica.CommitLatency)
}

func (c collector) clients(out sink) {
	counters := &c.Sessions.Counters
	out.gauge("connected_clients", "Open client connections.", float64(c.Sessions.Clients()))
	out.gauge("blocked_clients", "Clients waiting in a blocking command.", float64(c.Replica.Events().Blocked.Len()))
	out.counter("connections_total", "Client connections accepted.", float64(counters.Connections.Load()))
	out.counter("connections_rejected_total", "Client connections refused.", float64(counters.Rejected.Load()))
	const expiry = "When the first TLS certificate in a file expires, as a Unix time; zero with no such file."
	own, authority := c.CertificateExpiry()
	out.gauge("tls_certificate_expiry_timestamp_seconds", expiry, float64(own), "file", "tls-cert-file")
	out.gauge("tls_certificate_expiry_timestamp_seconds", expiry, float64(authority), "file", "tls-ca-cert-file")
	memory := &c.Sessions.Memory
	out.gauge("clients_memory_bytes", "Memory of all clients, which maxmemory-clients limits.", float64(memory.Used()))
	out.gauge("clients_memory_max_bytes", "The maxmemory-clients setting; zero is no limit.", float64(memory.Limit()))
	out.counter("evicted_clients_total", "Clients closed at maxmemory-clients.", float64(memory.Evicted.Load()))
	out.counter("output_limit_disconnections_total", "Clients closed at their output limit.",
		float64(counters.Traffic.CutOff.Load()))
	out.counter("network_received_bytes_total", "Bytes read from clients.", float64(counters.Traffic.In.Load()))
	out.counter("network_sent_bytes_total", "Bytes written to clients.", float64(counters.Traffic.Out.Load()))
	c.Sessions.EachCommand(func(name string, n *stats.Command) {
		out.counter("commands_total", "Commands run.", float64(n.Calls.Load()), "command", name)
		out.counter("command_seconds_total", "Time spent running commands.",
			float64(n.Nanos.Load())/1e9, "command", name)
		out.counter("command_errors_total", "Commands that failed or were refused.",
			float64(n.Failed.Load()+n.Rejected.Load()), "command", name)
	})
	const latency = "Time from a command's arrival to its reply."
	out.histogram("command_duration_seconds", latency, &counters.ReadLatency, "kind", "read")
	out.histogram("command_duration_seconds", latency, &counters.WriteLatency, "kind", "write")
}

func (c collector) data(out sink) {
	counts, data := c.Replica.Machine.Stats(), c.Replica.Summary()
	out.gauge("memory_used_bytes", "Logical size of the data, which maxmemory limits.", float64(data.UsedBytes))
	out.gauge("memory_max_bytes", "The maxmemory setting; zero is no limit.", float64(c.Replica.Settings().MaxMemory))
	out.counter("keyspace_hits_total", "Reads that found their key.", float64(counts.Hits.Load()))
	out.counter("keyspace_misses_total", "Reads that found no key.", float64(counts.Misses.Load()))
	out.counter("expired_keys_total", "Keys removed at their deadline.", float64(counts.ExpiredKeys.Load()))
	out.counter("expired_fields_total", "Fields removed at their deadline.", float64(counts.ExpiredFields.Load()))
	out.counter("evicted_keys_total", "Keys removed to stay under maxmemory.", float64(counts.EvictedKeys.Load()))
	out.gauge("mirror_lag_seconds", "How far the slowest mirror is behind. It grows while one is stopped.",
		c.Replica.Mirrors.Lag().Seconds())
	out.gauge("once_tokens", "Tokens that ONCE keeps.", float64(data.Tokens))
	out.gauge("once_bytes", "Size of the tokens and their replies.", float64(data.TokenBytes))
	out.gauge("once_max_bytes", "The once-max-bytes setting.", float64(c.Replica.Settings().OnceMaxBytes))
	out.counter("once_replays_total", "Resends that were recognised by their token.", float64(counts.Replays.Load()))
	out.counter("feed_dropped_records_total", "Records that change feeds have lost before a consumer group had them.",
		float64(data.FeedDropped))
	out.counter("feed_trimmed_records_total", "Records that MAXLEN has removed from change feeds, read or not.",
		float64(data.FeedTrimmed))
	out.gauge("feed_lag_records", "The most records that a feed's consumer group has yet to read or acknowledge.",
		float64(data.FeedLag.Records))
	out.gauge("feed_lag_seconds", "Age of the oldest record that a feed's consumer group has yet to acknowledge.",
		float64(data.FeedLag.AgeMs)/1000)
	for _, db := range data.Databases {
		out.gauge("keys", "Keys stored.", float64(db.Keys), "db", strconv.Itoa(db.Number))
		out.gauge("volatile_keys", "Keys stored that have a deadline.", float64(db.Volatile), "db",
			strconv.Itoa(db.Number))
	}
}

func (c collector) expiry(out sink) {
	report, data := c.Replica.Reclaimer.Activity(), c.Replica.Summary()
	out.histogram("expiry_lag_seconds", "Time from a deadline to the removal here.", c.expiryLag)
	out.gauge("expiry_overdue_keys", "Keys past a deadline and still stored.", float64(data.Overdue.Keys))
	out.gauge("expiry_overdue_bytes", "Size of the overdue keys.", float64(data.Overdue.Bytes))
	for mode, runs := range map[string]reclaim.Runs{"slow": report.Slow, "fast": report.Fast} {
		out.counter("expiry_cycles_total", "Runs of the expiry cycle.", float64(runs.Count), "mode", mode)
		out.counter("expiry_cycles_capped_total", "Runs that their budget ended.", float64(runs.Capped), "mode", mode)
		out.counter("expiry_cycle_seconds_total", "Time spent finding due keys.", runs.Time.Seconds(), "mode", mode)
		out.gauge("expiry_cycle_budget_seconds", "The limit on one run.", runs.Budget.Seconds(), "mode", mode)
	}
	for within, forecast := range map[string]replica.Forecast{"1m": data.Minute, "1h": data.Hour, "1d": data.Day} {
		due := forecast.Total()
		out.gauge("expiry_due_keys", "Estimate of the keys that fall due soon.", float64(due.Keys), "within", within)
		out.gauge("expiry_due_bytes", "Estimate of the bytes that fall due soon.", float64(due.Bytes), "within", within)
	}
}
