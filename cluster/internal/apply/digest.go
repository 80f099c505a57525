package apply

import (
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/mayfly/mayfly/cluster/internal/wait"
)

// A digest is a hash of the whole state in the making. sum and err are set before done is closed.
type digest struct {
	index uint64
	done  chan struct{}
	sum   string
	err   error
}

// beginDigest hashes the state as it is now, beside later writes. It needs a.busy.
func (a *Applier) beginDigest() {
	// A node that replays old marks, or is slower than the audits, sits them out.
	if !a.cfg.Healthy() || a.digest != nil && !wait.Closed(a.digest.done) {
		return
	}
	state := a.freeze()
	d := &digest{index: state.header.index, done: make(chan struct{})}
	a.digest = d
	go func() {
		defer close(d.done)
		defer state.Release()
		hash := xxh3.New()
		d.err = state.writeTo(untilStopped{a.ctx, hash})
		d.sum = fmt.Sprintf("%x", hash.Sum128().Bytes())
	}()
}

// DigestAt returns the hash of the state at an applied index. That needs a mark there, or a log that still ends there.
func (a *Applier) DigestAt(index uint64) (sum string, err error) {
	a.busy.Lock()
	if a.cfg.Progress.Index() == index && (a.digest == nil || a.digest.index != index) {
		a.beginDigest()
	}
	d := a.digest
	found := d != nil && d.index == index
	if found {
		a.digest = nil // an idle node's next audit hashes afresh
	}
	a.busy.Unlock()
	if !found {
		return "", errors.New("this node has no digest at that index")
	}
	<-d.done
	return d.sum, d.err
}
