package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/topology"
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace"
)

// fetchBytes is about the most that is fetched at once, unless one value is larger.
const fetchBytes = 4 << 20

// reader reads one database of one side.
type reader struct {
	ctx    context.Context
	side   Side
	client redis.UniversalClient
	// masters each have some of the keys. Only a Redis Cluster has more than one.
	masters []*redis.Client
	// absent is set if the server has no such database, which then counts as empty.
	absent bool
	// spansOnly is set for Redis before 7.0, which can tell a TTL but not a deadline.
	spansOnly bool
}

func open(ctx context.Context, side Side, db int) (*reader, error) {
	options := *side.Server
	options.DB, options.Protocol, options.MaxRetries, options.DialerRetries = db, 2, 2, 1
	options.ReadTimeout, options.WriteTimeout = time.Minute, time.Minute
	server := redis.NewClient(&options)
	r := &reader{ctx: ctx, side: side, client: server, masters: []*redis.Client{server}}
	var err error
	// If the server does not answer this, it does not answer what follows.
	if clustered, _ := topology.InRedisCluster(ctx, side.Server); clustered && db == 0 {
		err = r.openCluster(&options)
	}
	if err == nil {
		err = r.client.PExpireTime(ctx, "").Err()
	}
	r.absent, r.spansOnly = says(err, "DB index is out of range") || says(err, "SELECT is not allowed"), unknown(err)
	if err != nil && !r.absent && !r.spansOnly {
		r.close()
		return nil, r.failed(err)
	}
	return r, nil
}

// openCluster turns the reader from one node of a Redis Cluster to all.
func (r *reader) openCluster(options *redis.Options) error {
	masters, err := topology.ReadRedisCluster(r.ctx, []*redis.Options{options})
	if err != nil {
		return err
	}
	r.close()
	r.masters = nil
	for _, m := range masters {
		r.masters = append(r.masters, redis.NewClient(new(*m.Ways[0])))
	}
	r.client = redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{options.Addr},
		NewClient: func(node *redis.Options) *redis.Client {
			way, err := topology.At(options, node.Addr)
			if err != nil {
				way = node // which fails in the same way when it is dialled
			}
			return redis.NewClient(way)
		},
	})
	return nil
}

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

func unknown(err error) bool { return says(err, "unknown command") }

func isReply(err error) bool { return errors.As(err, new(redis.Error)) }

// close ignores errors, since it has only read.
func (r *reader) close() {
	_ = r.client.Close()
	for _, master := range r.masters {
		_ = master.Close()
	}
}

func (r *reader) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("verify %s at %s: %w", r.side.Name, r.side.Server.Addr, err)
}

// databases returns the usual ones, and any others in which the server has keys.
func databases(ctx context.Context, side Side) (all []int, err error) {
	r, err := open(ctx, side, 0)
	if err != nil {
		return nil, err
	}
	defer r.close()
	for db := range keyspace.Databases {
		all = append(all, db)
	}
	info, err := r.masters[0].InfoMap(ctx, "keyspace").Result()
	for name := range info["Keyspace"] {
		var db int
		if _, err := fmt.Sscanf(name, "db%d", &db); err == nil {
			all = append(all, db)
		}
	}
	return all, r.failed(err)
}

func (r *reader) scan(visit func(keys []string) error) error {
	for _, master := range r.masters {
		if err := r.scanOne(master, visit); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) scanOne(master *redis.Client, visit func(keys []string) error) error {
	for cursor, done := uint64(0), r.absent; !done; done = cursor == 0 {
		keys, next, err := master.Scan(r.ctx, cursor, "", scanKeys).Result()
		if err != nil {
			return r.failed(err)
		}
		if err := visit(keys); err != nil {
			return err
		}
		cursor = next
	}
	return nil
}

// lacking returns those of the keys that do not exist here.
func (r *reader) lacking(keys []string) (absent []string, err error) {
	if r.absent {
		return keys, nil
	}
	p, counts := r.client.Pipeline(), make([]*redis.IntCmd, len(keys))
	for i, key := range keys {
		counts[i] = p.Exists(r.ctx, key)
	}
	if _, err := p.Exec(r.ctx); err != nil {
		return nil, r.failed(err)
	}
	for i, key := range keys {
		if counts[i].Val() == 0 {
			absent = append(absent, key)
		}
	}
	return absent, nil
}

// fingerprints returns one for each key. What dies before the time counts as gone.
func (r *reader) fingerprints(keys []string, until time.Time) ([]fingerprint, error) {
	if r.absent {
		return make([]fingerprint, len(keys)), nil
	}
	p, sizes := r.client.Pipeline(), make([]*redis.IntCmd, len(keys))
	for i, key := range keys {
		sizes[i] = p.MemoryUsage(r.ctx, key)
	}
	// A key that is gone has no size, and nor has any if the user may not ask.
	if _, err := p.Exec(r.ctx); err != nil && !isReply(err) {
		return nil, r.failed(err)
	}
	var all []fingerprint
	var bytes int64
	for i := range keys {
		bytes += sizes[i].Val()
		if bytes < fetchBytes && i+1 < len(keys) {
			continue
		}
		more, err := r.fetch(keys[len(all):i+1], keyspace.Millis(until.UnixMilli()))
		if err != nil {
			return nil, r.failed(err)
		}
		all, bytes = append(all, more...), 0
	}
	return all, nil
}

func (r *reader) fetch(keys []string, until keyspace.Millis) ([]fingerprint, error) {
	p, dumps, times := r.client.Pipeline(), make([]*redis.StringCmd, len(keys)), make([]*redis.Cmd, len(keys))
	question, base := "pexpiretime", int64(0)
	if r.spansOnly {
		question, base = "pttl", time.Now().UnixMilli()
	}
	for i, key := range keys {
		dumps[i], times[i] = p.Dump(r.ctx, key), p.Do(r.ctx, question, key)
	}
	_, _ = p.Exec(r.ctx) // each command has its own error
	prints := make([]fingerprint, len(keys))
	for i, key := range keys {
		payload, err := dumps[i].Bytes()
		at, timeErr := times[i].Int64()
		if errors.Is(err, redis.Nil) || at == -2 {
			continue
		}
		if err := errors.Join(err, timeErr); err != nil {
			return nil, fmt.Errorf("key %.80q: %w", key, err)
		}
		var deadline keyspace.Deadline
		if at >= 0 {
			deadline = keyspace.Deadline(max(base+at, 1))
		}
		prints[i] = fingerprintOf(payload, deadline, until)
	}
	return prints, nil
}

// libraries returns the sources of the functions, in order.
func (r *reader) libraries() (sources []string, err error) {
	payload, err := r.masters[0].FunctionDump(r.ctx).Bytes()
	if unknown(err) {
		return nil, nil
	}
	var codes [][]byte
	if err == nil {
		codes, err = rdb.ReadFunctions(payload)
	}
	for _, code := range codes {
		sources = append(sources, string(code))
	}
	slices.Sort(sources)
	return sources, r.failed(err)
}
