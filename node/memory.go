package node

// MaxMemory returns the maxmemory in force, or zero for none. A program may fit its collector's settings to it.
func (n *Node) MaxMemory() int64 { return n.replica.Settings().MaxMemory }
