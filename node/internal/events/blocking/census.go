package blocking

// Keys counts the keys that are awaited.
func (h *Hub) Keys() (n int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, queues := range h.queues {
		n += len(queues)
	}
	return n
}

// WithTimeout counts the waiters that will not wait for ever.
func (h *Hub) WithTimeout() int { return int(h.withTimeout.Load()) }
