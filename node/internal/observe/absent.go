package observe

import "strings"

// absent names, by section, the fields of INFO that count what a node never does: fork, defragment,
// or feed a Redis replica. Tools expect them, and zero is true of each.
var absent = map[string]string{
	"Clients": "cluster_connections",
	"Memory": `mem_replication_backlog mem_total_replication_buffers mem_replica_full_sync_buffer mem_clients_slaves
		mem_cluster_links active_defrag_running`,
	"Persistence": `async_loading aof_rewrite_scheduled rdb_last_cow_size aof_last_cow_size module_fork_in_progress
		module_fork_last_cow_size`,
	"Stats": `sync_partial_ok sync_partial_err latest_fork_usec total_forks migrate_cached_sockets
		slave_expires_tracked_keys active_defrag_hits active_defrag_misses active_defrag_key_hits
		active_defrag_key_misses total_active_defrag_time current_active_defrag_time unexpected_error_replies`,
	"Replication": "repl_backlog_active repl_backlog_size repl_backlog_first_byte_offset repl_backlog_histlen",
}

func (r *report) absent(section string) {
	for name := range strings.FieldsSeq(absent[section]) {
		r.int(name, 0)
	}
}
