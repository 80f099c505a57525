package wait

import "sync"

// An RWMutex is sync.RWMutex for a lock that is held across a call of the disk, which a simulator may make slow. See
// Mutex for why that matters. The zero value is unlocked.
type RWMutex struct {
	mu      sync.Mutex // guards the fields below
	changed sync.Cond
	readers int
	// claimed is set from when a writer begins to wait for the readers until it unlocks.
	claimed bool
}

func (m *RWMutex) wait() {
	if m.changed.L == nil {
		m.changed.L = &m.mu
	}
	m.changed.Wait()
}

// Lock takes the lock for writing. New readers wait behind it.
func (m *RWMutex) Lock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.claimed {
		m.wait()
	}
	m.claimed = true
	for m.readers > 0 {
		m.wait()
	}
}

// Unlock undoes Lock, on any goroutine.
func (m *RWMutex) Unlock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.claimed = false
	m.changed.Broadcast()
}

// RLock takes the lock for reading.
func (m *RWMutex) RLock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.claimed {
		m.wait()
	}
	m.readers++
}

// RUnlock undoes RLock.
func (m *RWMutex) RUnlock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.readers--
	if m.readers == 0 && m.claimed {
		m.changed.Broadcast()
	}
}
