package cluster

import (
	"time"

	"github.com/mayfly/mayfly/cluster/internal/clock"
	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

const (
	clockInterval = time.Second
	// A node says so when its wall clock is further than this from cluster time.
	skewWarning = time.Second
	// stragglerWait is how long a poll that has a quorum waits for the other voters.
	stragglerWait = 50 * time.Millisecond
)

// Now returns this node's estimate of cluster time in Unix milliseconds. From
// CaughtUp on it never goes back. Before that it may be the local wall clock.
func (c *Cluster) Now() int64 { return c.clock.Now() / 1000 }

// NowMicros is Now in microseconds.
func (c *Cluster) NowMicros() int64 { return c.clock.Now() }

func (c *Cluster) skew() time.Duration {
	before, wall := c.clock.Now(), c.cfg.WallClock().UnixMicro()
	return time.Duration(clock.Offset(wall, before, c.clock.Now())) * time.Microsecond
}

// reportSkew logs when this node's wall clock goes wrong, and when it is right again.
func (c *Cluster) reportSkew() {
	skew := c.skew()
	switch wrong := skew.Abs() > skewWarning; {
	case c.skewed.Swap(wrong) == wrong:
	case wrong:
		c.log.Warn("this node's clock is off cluster time, by which keys expire", "skew", skew.Round(time.Millisecond))
	default:
		c.log.Info("this node's clock agrees with cluster time again")
	}
}

// settleClock chooses the time at which a term starts. It fails if the term ends first.
func (t *Term) settleClock() bool {
	c := t.c
	// A clock that has been running since an earlier term needs nobody's help.
	for !c.clock.Read().Set {
		if samples, quorum := t.pollClocks(); len(samples) >= quorum {
			c.clock.Correct(clock.Opening(samples, quorum))
		} else if !peer.Sleep(t.ctx, retryPause) {
			return false
		}
	}
	return true
}

// keepClock spreads cluster time and steers it to where the voters' clocks agree.
func (t *Term) keepClock() {
	c := t.c
	agreeing := true
	for ok := true; ok; ok = peer.Sleep(t.ctx, clockInterval) {
		samples, quorum := t.pollClocks()
		if len(samples) < quorum || t.ctx.Err() != nil {
			continue
		}
		offset, agreed := clock.Agreed(samples, quorum)
		if agreed {
			c.clock.Correct(offset)
		} else if agreeing {
			c.log.Warn("no majority of the voters' clocks agree: cluster time runs on uncorrected")
		}
		agreeing = agreed
		c.reportSkew()
	}
}

// pollClocks tells every member the time and returns the clocks of the voters that answer.
func (t *Term) pollClocks() (samples []clock.Sample, quorum int) {
	c := t.c
	members := c.configured()
	answers := make(chan *clock.Sample, len(members))
	voters := 0
	for _, m := range members {
		if m.Voter {
			voters++
		}
		go func() {
			if sample := t.sampleClock(m.ID); m.Voter {
				answers <- sample
			}
		}()
	}
	quorum = voters/2 + 1
	var enough <-chan time.Time
	for range voters {
		select {
		case sample := <-answers:
			if sample == nil {
				continue
			}
			samples = append(samples, *sample)
			if len(samples) == quorum {
				enough = time.After(stragglerWait)
			}
		case <-enough:
			return samples, quorum
		}
	}
	return samples, quorum
}

// sampleClock returns nil if the member does not answer promptly.
func (t *Term) sampleClock(id string) *clock.Sample {
	c := t.c
	if id == c.origin.ID {
		before, wall := c.clock.Read(), c.cfg.WallClock().UnixMicro()
		return &clock.Sample{Wall: clock.Offset(wall, before.Now, c.clock.Now()), Set: before.Set}
	}
	conn, err := c.net.Acquire(t.ctx, id)
	if err != nil {
		return nil
	}
	defer conn.Release()
	before := c.clock.Read()
	request := func(excess int64) []byte {
		return format.AppendUints(nil, t.number, format.Flag(before.Set), uint64(before.Now), uint64(before.Ahead+excess))
	}
	reply, err := conn.Call(t.ctx, callTimeout, peer.OpClock, request(0))
	after := c.clock.Now()
	fields := format.NewReader(reply)
	wall, carried, set := int64(fields.Uint()), int64(fields.Uint()), fields.Uint() != 0
	if err != nil || fields.Err() != nil || after-before.Now > clock.Tolerance {
		return nil
	}
	sample := &clock.Sample{Wall: clock.Offset(wall, before.Now, after), Cluster: clock.Offset(carried, before.Now, after), Set: set}
	// Only a round trip tells a clock that is ahead from a message that was slow.
	if set && sample.Cluster > 0 {
		go func() { _, _ = c.net.Call(t.ctx, id, callTimeout, peer.OpClock, request(sample.Cluster)) }() // the next poll repeats it
	}
	return sample
}

func (c *Cluster) serveClock(call peer.Request) ([]byte, error) {
	fields := format.NewReader(call.Body)
	term := fields.Uint()
	leader := clock.Reading{Set: fields.Uint() != 0, Now: int64(fields.Uint()), Ahead: int64(fields.Uint())}
	if err := fields.Err(); err != nil {
		return nil, err
	}
	if leader.Set && term >= c.raft.CurrentTerm() {
		c.clock.Follow(leader)
		c.reportSkew()
	}
	own := c.clock.Read()
	return format.AppendUints(nil, uint64(c.cfg.WallClock().UnixMicro()), uint64(own.Now), format.Flag(own.Set)), nil
}
