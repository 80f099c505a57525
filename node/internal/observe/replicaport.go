package observe

// infoReplica is INFO's section on replication, for a client that is to take the node for a replica.
func (n *Node) infoReplica(r *report, host, port string) {
	status, link := n.Replica.Cluster.Status(), "up"
	if status.LeaderID == "" || !n.Replica.CaughtUp() {
		link = "down"
	}
	r.text("role", "slave")
	r.text("master_host", host)
	r.text("master_port", port)
	r.text("master_link_status", link)
	r.flag("master_sync_in_progress", !n.Replica.CaughtUp())
	r.int64("slave_repl_offset", int64(status.AppliedIndex))
	r.flag("slave_read_only", r.client.OnReplicaPort())
	r.int("connected_slaves", 0)
	r.int64("master_repl_offset", int64(status.AppliedIndex))
}
