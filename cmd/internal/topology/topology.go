// Package topology finds the shards of a cluster, for the tools that must speak to each one: backup, import and mirror.
package topology

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/fsm/shard"
)

// How long a node may take, before another is asked.
const (
	dialPatience   = 3 * time.Second
	answerPatience = 10 * time.Second
)

// Layout says which shard has which keys.
type Layout struct {
	// Shards has main, and then each other shard that has slots or is to get some.
	Shards []Shard
	// Spread is set unless main has every key. Databases are then the sharded ones.
	Spread    bool
	Databases shard.Set
	// Moving is set while slots are being moved.
	Moving bool
}

// Shard is one shard, as it was when the layout was read.
type Shard struct {
	shard.Summary
	// Ways are the options by which its nodes are reached, those that are alive first.
	Ways []*redis.Options
}

// At returns the options for a server at another address, with the same login and authorities.
func At(options *redis.Options, addr string) (*redis.Options, error) {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	other := *options
	other.Network, other.Addr, other.TLSConfig = "tcp", addr, options.TLSConfig.Clone()
	if other.TLSConfig != nil {
		other.TLSConfig.ServerName = host
	}
	return &other, nil
}

// Read asks the first of the nodes that answers. A cluster of one shard is reached by the given nodes alone. In any
// other, the rest are reached at the addresses that they advertise.
func Read(ctx context.Context, nodes []*redis.Options) (*Layout, error) {
	var failures []error
	for _, node := range nodes {
		overview, err := ask(ctx, node)
		switch {
		case err != nil:
			failures = append(failures, fmt.Errorf("ask %s for the shards: %w", node.Addr, err))
		case len(overview.Shards) <= 1 && overview.Shard == shard.Main:
			main := shard.Summary{Name: shard.Main, Up: true, Slots: shard.AllSlots()}
			return &Layout{Shards: []Shard{{main, nodes}}}, nil
		default:
			return layoutOf(overview, node)
		}
	}
	return nil, errors.Join(failures...)
}

func ask(ctx context.Context, node *redis.Options) (*shard.Overview, error) {
	options := *node
	options.MaxRetries, options.DialerRetries = -1, 1
	options.DialTimeout, options.ReadTimeout = dialPatience, answerPatience
	client := redis.NewClient(&options)
	defer func() { _ = client.Close() }() // it has only read
	overview := new(shard.Overview)
	text, err := client.Do(ctx, "mayfly", "shards").Text()
	if err == nil {
		return overview, json.Unmarshal([]byte(text), overview)
	}
	if !errors.As(err, new(redis.Error)) {
		return nil, err
	}
	// An older release does not know the command, and a user may lack the right to it. Neither matters with one shard.
	info, _ := client.Info(ctx, "shards").Result() // if this is refused too, the nodes refuse what is not theirs
	if strings.Contains(info, "sharded:1") {
		return nil, err
	}
	return &shard.Overview{Shard: shard.Main}, nil
}

func layoutOf(o *shard.Overview, asked *redis.Options) (*Layout, error) {
	l := &Layout{Spread: o.Map.Spread, Databases: o.Map.Databases, Moving: o.Map.Moving() != nil}
	for _, summary := range o.Shards {
		getsSlots := slices.ContainsFunc(o.Map.Plan, func(m shard.Move) bool { return m.To == summary.Name })
		if summary.Name != shard.Main && summary.Slots.Empty() && !getsSlots {
			continue
		}
		s := Shard{Summary: summary}
		if summary.Name == o.Shard {
			s.Ways = append(s.Ways, asked)
		}
		for _, alive := range []bool{true, false} {
			for _, n := range summary.Nodes {
				way, err := At(asked, n.ClientAddr)
				if err == nil && n.Alive == alive && n.ClientAddr != asked.Addr {
					s.Ways = append(s.Ways, way)
				}
			}
		}
		switch {
		case len(s.Ways) == 0:
			return nil, fmt.Errorf("the shard %s is down, and %s knows none of its nodes", s.Name, asked.Addr)
		case s.Name == shard.Main:
			l.Shards = slices.Insert(l.Shards, 0, s)
		default:
			l.Shards = append(l.Shards, s)
		}
	}
	if len(l.Shards) == 0 || l.Shards[0].Name != shard.Main {
		return nil, fmt.Errorf("%s has yet to hear from the shard main", asked.Addr)
	}
	return l, nil
}

// Ways returns those of all the shards.
func (l *Layout) Ways() (all []*redis.Options) {
	for _, s := range l.Shards {
		all = append(all, s.Ways...)
	}
	return all
}

// RequireUp names a shard that is down.
func (l *Layout) RequireUp() error {
	for _, s := range l.Shards {
		if !s.Up {
			return fmt.Errorf("the shard %s is down", s.Name)
		}
	}
	return nil
}

// Sharded reports whether the keys of a database go by slot.
func (l *Layout) Sharded(db int) bool {
	return l.Spread && db >= 0 && db < shard.Slots && l.Databases.Has(db)
}

// Holder returns the index of the shard that has a key.
func (l *Layout) Holder(db int, key []byte) int {
	if l.Sharded(db) {
		slot := shard.Slot(key)
		for i := range l.Shards {
			if l.Shards[i].Slots.Has(slot) {
				return i
			}
		}
	}
	return 0
}

// Same reports whether each key is on the same shard in both.
func (l *Layout) Same(other *Layout) bool {
	same := func(a, b Shard) bool { return a.Name == b.Name && a.Slots == b.Slots }
	return l.Spread == other.Spread && slices.EqualFunc(l.Shards, other.Shards, same)
}
