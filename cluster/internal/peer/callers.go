package peer

// noteCaller records which member has opened a connection.
func (n *Net) noteCaller(c *Conn, id string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	c.caller = id
}

// HasCaller reports whether a member holds a connection that it opened to this node. The kernel closes them all at
// once when that member's process ends.
func (n *Net) HasCaller(id string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.open {
		if c.caller == id {
			return true
		}
	}
	return false
}
