package mirror

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"
)

const (
	// keepInterval is how often each node is told where the mirror is.
	keepInterval = 250 * time.Millisecond
	// noteFormat has the target's identity, and the index up to which it has every change, or zero.
	noteFormat = "mirroring-1 %s %d"
)

// status is what the rounds publish.
type status struct {
	// The target has every change that was acknowledged by the time at, and by each shard's name all up to an index.
	// There are no indexes during a sweep.
	at       time.Time
	indexes  map[string]uint64
	identity string
	sweeping bool
	// swept counts the keys that the sweep has come to, and waiting those of the backlog.
	swept, waiting, changes int64
}

func (m *mirror) publish() {
	s := status{at: time.Now(), identity: m.target.claimed, sweeping: m.sweeping(), changes: m.changes}
	s.indexes = map[string]uint64{}
	for _, l := range m.lanes {
		reached := l.place
		if len(l.backlog.queue) > 0 {
			reached = l.backlog.queue[0].since
		}
		if reached.at.Before(s.at) {
			s.at = reached.at
		}
		if !s.sweeping {
			s.indexes[l.name] = reached.index
		}
		s.waiting += int64(len(l.backlog.queue))
	}
	if s.sweeping || !m.covered() {
		s.at = m.status.Load().at
	}
	if m.sweep != nil {
		s.swept = m.sweep.keys
	}
	m.status.Store(&s)
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

// startReports runs reportLag until stop is called.
func (m *mirror) startReports() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { m.reportLag(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// reportLag prints a line each second, unless the mirror is idle and up to date.
func (m *mirror) reportLag(ctx context.Context) {
	told, wasLate := int64(-1), false
	for pause(ctx, time.Second) {
		s := m.status.Load()
		lag := time.Since(s.at)
		switch late := lag >= time.Second; {
		case m.verifying.Load():
		case s.sweeping:
			m.report("copying: %s so far", counted(s.swept, "key"))
		case s.changes != told || late || wasLate:
			m.report("following: lag %d ms, %s waiting, %s sent", lag.Milliseconds(), counted(s.waiting, "key"),
				counted(s.changes, "change"))
			told, wasLate = s.changes, late
		}
	}
}

// pause reports whether ctx outlasted the time.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// keepers has every node of a shard keep a journal, so that any can take over, and a note of the mirror's
// place, so that a later run can. A note that is out of date only has more keys copied again.
type keepers struct {
	mirror      *mirror
	shard, name string
	clients     []*redis.Client

	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newKeepers(m *mirror, l *lane) *keepers {
	k := &keepers{mirror: m, shard: l.name, name: m.Targets[0].Addr, cancel: func() {}}
	for _, node := range l.source.nodes {
		options := *node
		options.MaxRetries, options.DialerRetries = -1, 1
		options.DialTimeout, options.ReadTimeout, options.WriteTimeout = dialPatience, dialPatience, dialPatience
		k.clients = append(k.clients, redis.NewClient(&options))
	}
	return k
}

// recall reports whether any node knows of a mirror to this address, and from where it can go on.
func (k *keepers) recall(identity string) (known bool, index uint64, err error) {
	var failures []error
	for _, client := range k.clients {
		note, err := client.Do(context.Background(), "mirror", "keep", k.name).Text()
		if err != nil {
			failures = append(failures, fmt.Errorf("ask %s for its changes: %w", client.Options().Addr, err))
		}
		var noted string
		var reached uint64
		if _, err := fmt.Sscanf(note, noteFormat, &noted, &reached); err == nil && noted == identity {
			index = max(index, reached)
		}
		known = known || note != ""
	}
	if len(failures) == len(k.clients) {
		return false, 0, errors.Join(failures...)
	}
	return known, index, nil
}

func (k *keepers) start() {
	ctx, cancel := context.WithCancel(context.Background())
	k.cancel = cancel
	for _, client := range k.clients {
		k.keep(client) // before anything is written, so that a next run knows the target
		k.running.Go(func() {
			for pause(ctx, keepInterval) {
				k.keep(client)
			}
		})
	}
}

func (k *keepers) keep(client *redis.Client) {
	s := k.mirror.status.Load()
	note := fmt.Sprintf(noteFormat, s.identity, s.indexes[k.shard])
	// A node that is down has lost its journal anyway, and the rounds report the one that they need.
	_ = client.Do(context.Background(), "mirror", "keep", k.name, note, time.Since(s.at).Milliseconds()).Err()
}

func (k *keepers) stop() {
	k.cancel()
	k.running.Wait()
}

// end has the nodes forget the mirror, so that running it again does not overwrite a target in use.
func (k *keepers) end() {
	k.stop()
	for _, client := range k.clients {
		if err := client.Do(context.Background(), "mirror", "end", k.name).Err(); err != nil {
			k.mirror.report("%s was not told of the cut-over: %v", client.Options().Addr, err)
		}
	}
}

func (k *keepers) close() {
	k.stop()
	for _, client := range k.clients {
		_ = client.Close() // nothing is in flight
	}
}
