package importer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// sentinelInterval is how soon an import notices a failover that has not broken its link.
	sentinelInterval = 500 * time.Millisecond
	sentinelPatience = 2 * time.Second
	// helloChannel carries what Sentinels tell each other, which is no business of the cluster's clients.
	helloChannel = "__sentinel__:hello"
)

// finder says which server is the source at the moment.
type finder interface {
	Locate(ctx context.Context, server *redis.Options) (*redis.Options, error)
	name() string
}

// Sentinel says which Redis is the source at the moment.
type Sentinel struct {
	// Master is the name under which the Sentinels know the source.
	Master    string
	Sentinels []*redis.Options
}

func (*Sentinel) name() string { return "Sentinel" }

// Locate returns the server's options with the present master's address. It asks every Sentinel,
// since one that is cut off still names the old master, and believes the one with the latest epoch.
func (s *Sentinel) Locate(ctx context.Context, server *redis.Options) (*redis.Options, error) {
	answers, failures := make([]map[string]string, len(s.Sentinels)), make([]error, len(s.Sentinels))
	var asking sync.WaitGroup
	for i, sentinel := range s.Sentinels {
		asking.Go(func() { answers[i], failures[i] = s.ask(ctx, *sentinel) })
	}
	asking.Wait()
	located, latest := *server, int64(-1)
	for _, answer := range answers {
		if epoch, err := strconv.ParseInt(answer["config-epoch"], 10, 64); err == nil && epoch > latest {
			located.Addr, latest = net.JoinHostPort(answer["ip"], answer["port"]), epoch
		}
	}
	if latest < 0 {
		return nil, fmt.Errorf("no Sentinel names the master %q: %w", s.Master, errors.Join(failures...))
	}
	if located.TLSConfig != nil {
		located.TLSConfig = located.TLSConfig.Clone()
		located.TLSConfig.ServerName, _, _ = net.SplitHostPort(located.Addr) // it has just been joined
	}
	return &located, nil
}

func (s *Sentinel) ask(ctx context.Context, sentinel redis.Options) (map[string]string, error) {
	sentinel.MaxRetries, sentinel.DialerRetries = -1, 1
	sentinel.DialTimeout, sentinel.ReadTimeout = sentinelPatience, sentinelPatience
	client := redis.NewSentinelClient(&sentinel)
	defer func() { _ = client.Close() }() // it has only read
	answer, err := client.Master(ctx, s.Master).Result()
	if err == nil && answer["config-epoch"] == "" {
		err = errors.New("its answer has no config-epoch")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", sentinel.Addr, err)
	}
	return answer, nil
}

// locate points the monitor at the server that is to be followed now, and returns its options.
func (f *follower) locate() (*redis.Options, error) {
	server, old := f.source, f.monitor.Load()
	if f.finder != nil {
		var err error
		server, err = f.finder.Locate(f.target.ctx, f.source)
		if err != nil && old == nil {
			return nil, err
		} else if err != nil {
			server = f.located // with no Sentinel there is no failover either
		}
	}
	if old != nil && server.Addr == f.located.Addr {
		return f.located, nil
	}
	monitoring := *server
	monitoring.MaxRetries, monitoring.DialerRetries = -1, 1
	f.located = server
	f.monitor.Store(redis.NewClient(&monitoring))
	if old != nil {
		f.target.report("%s has moved the source from %s to %s", f.finder.name(), old.Options().Addr, server.Addr)
		_ = old.Close() // it has only read
	}
	return server, nil
}

func (f *follower) closeMonitor() {
	if monitor := f.monitor.Load(); monitor != nil {
		_ = monitor.Close() // it has only read
	}
}

// deposed returns an error if the finder now names another master than the server.
func (f *follower) deposed(server *redis.Options) error {
	if f.finder != nil {
		if master, err := f.finder.Locate(f.target.ctx, f.source); err == nil && master.Addr != server.Addr {
			return linkError{fmt.Errorf("%s is no longer the master", server.Addr)}
		}
	}
	return nil
}

// watchSentinel closes the link to a master that has been replaced. It may be frozen, or may go on
// taking writes that are about to be lost. The caller calls stop with the outcome of following it.
func (f *follower) watchSentinel(server *redis.Options, l *link) (stop func(error) error) {
	if f.finder == nil {
		return func(err error) error { return err }
	}
	var moved atomic.Pointer[error]
	stopWatching := every(sentinelInterval, func() {
		if err := f.deposed(server); err != nil {
			moved.Store(&err)
			l.close()
		}
	})
	return func(err error) error {
		stopWatching()
		switch cause := moved.Load(); {
		case err == nil:
			return f.deposed(server) // a cut-over must not end with the old master's data
		case cause != nil && errors.As(err, new(linkError)):
			return *cause
		}
		return err
	}
}
