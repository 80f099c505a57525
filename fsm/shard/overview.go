package shard

// Overview is the reply to MAYFLY SHARDS.
type Overview struct {
	// Shard is that of the node which was asked.
	Shard string `json:"shard"`
	// Map is main's if main has answered. Its Epoch is zero, and it is empty, if there has never been a second shard.
	Map    Map       `json:"map"`
	Shards []Summary `json:"shards"`
	// CrossSlotCommands counts those that sharding would have refused, until the first move.
	CrossSlotCommands int64 `json:"cross_slot_commands"`
}

// Summary describes one shard. If it is not Up, the nodes are as last heard of, and the counts are zero.
type Summary struct {
	Name      string `json:"name"`
	Up        bool   `json:"up"`
	Slots     Set    `json:"slots"`
	Keys      int    `json:"keys"`
	UsedBytes int64  `json:"used_bytes"`
	// Unforwarded counts the records of feeds that have yet to reach their stream's shard.
	Unforwarded int    `json:"unforwarded"`
	Leader      string `json:"leader"`
	Nodes       []Node `json:"nodes"`
	// Edition is that of the shared state which it has.
	Edition uint64 `json:"edition"`
}

// Node is a member of a shard.
type Node struct {
	Name        string `json:"name"`
	ID          string `json:"id"`
	Role        string `json:"role"`
	Alive       bool   `json:"alive"`
	ClientAddr  string `json:"client_addr"`
	PeerAddr    string `json:"peer_addr"`
	ClusterAddr string `json:"cluster_addr,omitempty"`
}
