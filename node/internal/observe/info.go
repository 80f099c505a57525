package observe

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/events/pubsub"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/session"
)

// report gathers the lines of INFO.
type report struct {
	strings.Builder
	// client has asked for it. What it is told depends on its port.
	client *session.Session
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

func (r *report) text(name, value string) {
	r.WriteString(name + ":" + lineBreaks.Replace(value) + "\r\n")
}
func (r *report) int(name string, n int) { r.text(name, strconv.Itoa(n)) }
func (r *report) int64(name string, n int64) {
	r.text(name, strconv.FormatInt(n, 10))
}

func (r *report) flag(name string, set bool) {
	if set {
		r.text(name, "1")
	} else {
		r.text(name, "0")
	}
}

func (r *report) bytes(name string, n int64) {
	r.int64(name, n)
	r.text(name+"_human", humanBytes(n))
}

// humanBytes is Redis's spelling, such as 1.50M.
func humanBytes(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%dB", n)
	}
	size, units := float64(n)/1024, "KMGTPE"
	for ; size >= 1024; units = units[1:] {
		size /= 1024
	}
	return fmt.Sprintf("%.2f%c", size, units[0])
}

var infoSections = []struct {
	title string
	write func(n *Node, r *report)
	extra bool // left out of the default
}{
	{"Server", (*Node).infoServer, false},
	{"Clients", (*Node).infoClients, false},
	{"Memory", (*Node).infoMemory, false},
	{"Persistence", (*Node).infoPersistence, false},
	{"Stats", (*Node).infoStats, false},
	{"Replication", (*Node).infoReplication, false},
	{"Raft", (*Node).infoRaft, false},
	{"Shards", (*Node).infoShards, false},
	{"CPU", (*Node).infoCPU, false},
	{"Modules", func(*Node, *report) {}, false},
	{"Commandstats", (*Node).infoCommandStats, true},
	{"Errorstats", (*Node).infoErrors, false},
	{"Latencystats", (*Node).infoLatencyStats, true},
	{"Cluster", func(_ *Node, r *report) { r.flag("cluster_enabled", r.client.OnClusterPort()) }, false},
	{"Keyspace", (*Node).infoKeyspace, false},
}

func (n *Node) info(c *session.Session, args [][]byte) error {
	asked := func(word string) bool {
		return slices.ContainsFunc(args[1:], func(arg []byte) bool { return resp.Is(arg, word) })
	}
	all, usual := asked("all") || asked("everything"), len(args) == 1 || asked("default")
	r := report{client: c}
	for _, section := range infoSections {
		if all || (usual && !section.extra) || asked(strings.ToLower(section.title)) {
			if r.Len() > 0 {
				r.WriteString("\r\n")
			}
			r.WriteString("# " + section.title + "\r\n")
			section.write(n, &r)
			r.absent(section.title)
		}
	}
	c.Reply().Text(r.String())
	return nil
}

func newRunID() string {
	var id [20]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func (n *Node) infoServer(r *report) {
	uptime := int64(time.Since(n.started) / time.Second)
	r.text("redis_version", session.RedisVersion)
	r.text("mayfly_version", n.Version)
	r.text("redis_mode", r.client.Mode())
	r.text("os", runtime.GOOS+" "+runtime.GOARCH)
	r.int("arch_bits", strconv.IntSize)
	r.text("go_version", runtime.Version())
	r.int("process_id", os.Getpid())
	r.text("run_id", n.runID)
	r.int("tcp_port", n.Port)
	r.int64("server_time_usec", n.Replica.Cluster.NowMicros())
	r.int64("uptime_in_seconds", uptime)
	r.int64("uptime_in_days", uptime/86400)
	r.int("hz", n.Replica.Settings().Hz)
	r.int("configured_hz", n.Replica.Settings().Hz)
	executable, _ := os.Executable() // empty if the system cannot tell
	r.text("executable", executable)
	r.text("config_file", n.ConfigFile)
}

func (n *Node) infoClients(r *report) {
	r.int("connected_clients", n.Sessions.Clients())
	r.int("maxclients", n.Replica.Settings().MaxClients)
	r.int("blocked_clients", n.Replica.Events().Blocked.Len())
	r.int("tracking_clients", n.Replica.Events().Tracking.Len())
	r.int("pubsub_clients", n.Sessions.Subscribers())
	clients := n.Sessions.Census()
	r.int("client_recent_max_input_buffer", clients.LargestInput)
	r.int("client_recent_max_output_buffer", clients.LargestOutput)
	r.int("watching_clients", clients.Watching)
	r.int("total_watched_keys", n.Replica.Machine.Census().WatchedKeys)
	r.int("total_blocking_keys", n.Replica.Events().Blocked.Keys())
	r.int("clients_in_timeout_table", n.Replica.Events().Blocked.WithTimeout())
}

func (n *Node) infoMemory(r *report) {
	used, process := n.Replica.Count().UsedBytes, stats.ReadProcess()
	r.bytes("used_memory", used)
	r.bytes("used_memory_rss", process.ResidentBytes)
	peak := max(used, n.peakMemory.Load())
	r.bytes("used_memory_peak", peak)
	r.text("used_memory_peak_perc", fmt.Sprintf("%.2f%%", 100*float64(max(used, 1))/float64(max(peak, 1))))
	r.int64("used_memory_dataset", used)
	r.bytes("used_memory_lua", int64(n.Replica.Machine.CodeBytes()))
	r.int64("allocator_allocated", process.HeapBytes)
	r.int64("allocator_resident", process.ResidentBytes)
	r.bytes("total_system_memory", stats.SystemMemory())
	census := n.Replica.Machine.Census()
	r.int("number_of_cached_scripts", census.Scripts)
	r.int("number_of_functions", census.Functions)
	r.int("number_of_libraries", census.Libraries)
	r.int("used_memory_scripts_eval", census.ScriptBytes)
	r.int("used_memory_functions", census.LibraryBytes)
	r.bytes("used_memory_scripts", int64(census.ScriptBytes+census.LibraryBytes))
	r.bytes("maxmemory", n.Replica.Settings().MaxMemory)
	r.text("maxmemory_policy", string(n.Replica.Settings().Policy))
	r.text("mem_fragmentation_ratio", fmt.Sprintf("%.2f",
		float64(process.ResidentBytes)/float64(max(process.HeapBytes, 1))))
	r.int64("mem_fragmentation_bytes", process.ResidentBytes-process.HeapBytes)
	r.int64("mem_clients_normal", n.Sessions.Memory.Used())
	r.text("mem_allocator", "go")
}

func (n *Node) infoPersistence(r *report) {
	saves, status := n.Replica.SaveStatus(), "ok"
	if saves.Failed {
		status = "err"
	}
	r.flag("loading", !n.Replica.CaughtUp())
	r.int64("rdb_changes_since_last_save", saves.Unsaved)
	r.int64("rdb_saves", saves.Requested)
	r.flag("rdb_bgsave_in_progress", saves.Running)
	r.int64("rdb_last_save_time", saves.LatestUnix)
	r.text("rdb_last_bgsave_status", status)
	r.int64("rdb_last_bgsave_time_sec", saves.LatestSeconds)
	r.int64("rdb_current_bgsave_time_sec", saves.RunningSeconds)
	r.int("aof_enabled", 1)
	r.flag("aof_rewrite_in_progress", saves.Running)
	r.int64("aof_last_rewrite_time_sec", saves.LatestSeconds)
	r.int64("aof_current_rewrite_time_sec", saves.RunningSeconds)
	r.text("aof_last_bgrewrite_status", status)
	r.text("aof_last_write_status", "ok") // a node that fails to write its log stops
	n.infoImport(r)
	n.infoBackups(r)
}

func (n *Node) infoStats(r *report) {
	c, m := &n.Sessions.Counters, n.Replica.Machine.Stats()
	r.int64("total_connections_received", c.Connections.Load())
	r.int64("total_commands_processed", n.Sessions.Commands())
	r.int64("instantaneous_ops_per_sec", n.opsRate.perSecond.Load())
	r.int64("total_net_input_bytes", c.Traffic.In.Load())
	r.int64("total_net_output_bytes", c.Traffic.Out.Load())
	r.text("instantaneous_input_kbps", fmt.Sprintf("%.2f", float64(n.inRate.perSecond.Load())/1024))
	r.text("instantaneous_output_kbps", fmt.Sprintf("%.2f", float64(n.outRate.perSecond.Load())/1024))
	r.int64("rejected_connections", c.Rejected.Load())
	r.int64("expired_keys", m.ExpiredKeys.Load())
	r.int64("expired_subkeys", m.ExpiredFields.Load())
	r.int64("expired_keys_hidden", m.HiddenKeys.Load())
	r.int64("evicted_keys", m.EvictedKeys.Load())
	r.int64("evicted_scripts", m.EvictedScripts.Load())
	r.int64("sync_full", n.Sessions.Calls("sync"))
	r.int64("evicted_clients", n.Sessions.Memory.Evicted.Load())
	counts := n.Replica.Count()
	r.int("once_tokens", counts.Tokens)
	r.int64("once_bytes", counts.TokenBytes)
	r.int64("once_replays", m.Replays.Load())
	n.Replica.Reclaimer.Report().Info(r.text)
	n.infoRouting(r)
	r.int64("keyspace_hits", m.Hits.Load())
	r.int64("keyspace_misses", m.Misses.Load())
	r.int("pubsub_channels", n.Replica.Events().PubSub.Topics(pubsub.Channel))
	r.int("pubsub_patterns", n.Replica.Events().PubSub.Topics(pubsub.Pattern))
	r.int("pubsubshard_channels", n.Replica.Events().PubSub.Topics(pubsub.Shard))
	keys, prefixes := n.Replica.Events().Tracking.Size()
	r.int("tracking_total_keys", keys)
	r.int("tracking_total_items", n.Replica.Events().Tracking.Items())
	r.int("tracking_total_prefixes", prefixes)
	var errors int64
	for _, count := range c.Errors() {
		errors += count
	}
	r.int64("total_error_replies", errors)
	r.int64("total_reads_processed", c.Traffic.Reads.Load())
	r.int64("total_writes_processed", c.Traffic.Writes.Load())
	r.int64("client_query_buffer_limit_disconnections", c.Traffic.Flooded.Load())
	r.int64("client_output_buffer_limit_disconnections", c.Traffic.CutOff.Load())
	r.int64("acl_access_denied_auth", n.Sessions.Denials.Total("auth"))
	r.int64("acl_access_denied_cmd", n.Sessions.Denials.Total("command"))
	r.int64("acl_access_denied_key", n.Sessions.Denials.Total("key"))
	r.int64("acl_access_denied_channel", n.Sessions.Denials.Total("channel"))
}

// infoReplication says master on every node, or clients would refuse to write.
func (n *Node) infoReplication(r *report) {
	if host, port, isReplica := r.client.ClusterPrimary(); isReplica {
		n.infoReplica(r, host, port)
		return
	} else if r.client.OnReplicaPort() {
		host, port = n.Monitor.Master()
		n.infoReplica(r, host, port)
		return
	}
	r.text("role", "master")
	r.int("connected_slaves", n.Monitor.Connected())
	r.int64("master_repl_offset", int64(n.Replica.Cluster.Status().AppliedIndex))
}

func (n *Node) infoRaft(r *report) {
	status, voters := n.Replica.Cluster.Status(), 0
	for _, m := range status.Members {
		if m.Voter {
			voters++
		}
	}
	r.text("raft_node", status.Name)
	r.text("raft_cluster_id", status.ClusterID)
	r.text("raft_state", status.State)
	r.text("raft_leader", status.LeaderName)
	r.int64("raft_term", int64(status.Term))
	r.int64("raft_commit_index", int64(status.CommitIndex))
	r.int64("raft_applied_index", int64(status.AppliedIndex))
	r.int64("raft_snapshot_index", int64(status.SnapshotIndex))
	r.int("raft_voters", voters)
	r.int("raft_members", len(status.Members))
}

func (n *Node) infoCPU(r *report) {
	process := stats.ReadProcess()
	r.text("used_cpu_sys", fmt.Sprintf("%.6f", process.SystemCPU.Seconds()))
	r.text("used_cpu_user", fmt.Sprintf("%.6f", process.UserCPU.Seconds()))
}

func (n *Node) infoCommandStats(r *report) {
	n.Sessions.EachCommand(func(name string, c *stats.Command) {
		calls, micros := c.Calls.Load(), c.Nanos.Load()/1000
		r.text("cmdstat_"+name, fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
			calls, micros, float64(micros)/float64(max(calls, 1)), c.Rejected.Load(), c.Failed.Load()))
	})
}

func (n *Node) infoErrors(r *report) {
	counts := n.Sessions.Counters.Errors()
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		r.text("errorstat_"+code, fmt.Sprintf("count=%d", counts[code]))
	}
}

func (n *Node) infoKeyspace(r *report) {
	for _, db := range n.allDatabases(r) {
		r.text("db"+strconv.Itoa(db.Number),
			fmt.Sprintf("keys=%d,expires=%d,avg_ttl=%d", db.Keys, db.Volatile, db.MeanTTLMs))
	}
}
