package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const (
	mebibyte = 1 << 20
	// fixedOverhead is the memory, in MiB, that a node may use beside 1.25 times
	// maxmemory: the runtime, the log's cache, buffers and the collector's floor.
	fixedOverhead = 32

	// The figures of a hit-rate trial are its label and one of these.
	hitRate, keysHeld, hitGap = " hit rate", " keys held", " hit rate less Redis's"

	peakUsed, peakResident = "highest used_memory", "highest RssAnon"
	beyondAllowance        = "RssAnon beyond 1.25 x maxmemory"
)

var cachedValue = strings.Repeat("v", 512)

func init() {
	hits := suite{
		name: "hits",
		about: "Zipf reads (s = 1.01) of 200,000 keys, each miss followed by a SET, with room for a tenth. " +
			"Mayfly's reads go to its followers, and Redis's to a lone primary.",
	}
	for _, policy := range []string{"allkeys-lru", "allkeys-lfu"} {
		ours, theirs := "Mayfly "+policy, "Redis "+policy
		hits.trials = append(hits.trials, trial{ours, func(r *run) error {
			servers, err := r.startTrio("--maxmemory-policy", policy)
			if err != nil {
				return err
			}
			return r.zipf(ours, servers[1:])
		}}, trial{theirs, func(r *run) error {
			s, err := r.lab.StartRedis("redis", "--maxmemory-policy", policy)
			if err == nil {
				err = r.zipf(theirs, []*harness.Server{s})
			}
			if round := len(r.figures[theirs+hitRate]) - 1; err == nil {
				r.record(ours+hitGap, r.figures[ours+hitRate][round]-r.figures[theirs+hitRate][round])
			}
			return err
		}})
		hits.rows = append(hits.rows,
			row{policy + ": keys held", "keys", ours + keysHeld, theirs + keysHeld, target{}},
			row{policy + ": hit rate", "%", ours + hitRate, theirs + hitRate, target{}},
			row{policy + ": hit rate less Redis's", "points", ours + hitGap, "", target{atLeast: -2, absolute: true}})
	}
	register(hits)

	register(overflowSuite("overflow", 128, 5))
	register(overflowSuite("gibibyte", 1024, 3))
}

// overflowSuite writes so many times a maxmemory of so many MiB.
func overflowSuite(name string, limit, times int) suite {
	return suite{
		name: name,
		about: fmt.Sprintf("Writing %d times a `maxmemory` of %d MiB in 512-byte values under allkeys-lru. "+
			"Peaks are of the largest of the three processes.", times, limit),
		trials: []trial{
			{"Mayfly", func(r *run) error { return r.overflow("Mayfly ", limit, times, r.startTrio) }},
			{"Redis", func(r *run) error { return r.overflow("Redis ", limit, times, r.lab.StartReplicatedRedis) }},
		},
		rows: []row{
			{"Highest `used_memory`", "% of maxmemory", "Mayfly " + peakUsed, "Redis " + peakUsed,
				target{atMost: 105, absolute: true}},
			{"Highest anonymous resident memory", "MiB", "Mayfly " + peakResident, "Redis " + peakResident, target{}},
			{"The part of it beyond 1.25 x `maxmemory`", "MiB", "Mayfly " + beyondAllowance, "",
				target{atMost: fixedOverhead, absolute: true}},
		},
	}
}

func cachedKey(i int) string { return fmt.Sprintf("key:%012d", i) }

// zipf uses the servers as a cache, in turn. The two systems count memory
// differently, so each gets the maxmemory at which it holds the same keys.
func (r *run) zipf(label string, servers []*harness.Server) error {
	const batch = 100
	// Below some thousands of keys, Redis's own buffers would fill its limit.
	keys, batches := max(r.scaled(200_000), 20_000), r.scaled(5000)
	var clients []*redis.Client
	for _, s := range servers {
		clients = append(clients, s.Client())
	}
	pipe := clients[0].Pipeline()
	for i := range keys / 10 {
		pipe.Set(r.ctx, cachedKey(keys-1-i), cachedValue, 0)
		if pipe.Len() == batch || i+1 == keys/10 {
			if _, err := pipe.Exec(r.ctx); err != nil {
				return err
			}
		}
	}
	limit, err := servers[0].InfoInt("used_memory")
	if err != nil {
		return err
	}
	if err := clients[0].ConfigSet(r.ctx, "maxmemory", strconv.FormatInt(limit, 10)).Err(); err != nil {
		return err
	}

	popular := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.01, 1, uint64(keys-1))
	names, hits, reads := make([]string, batch), 0, 0
	for n := range batches {
		client := clients[n%len(clients)]
		for i := range names {
			names[i] = cachedKey(int(popular.Uint64()))
		}
		values, err := client.MGet(r.ctx, names...).Result()
		if err != nil {
			return err
		}
		misses := client.Pipeline()
		for i, value := range values {
			if value == nil {
				misses.Set(r.ctx, names[i], cachedValue, 0)
			}
		}
		// The first half warms the cache.
		if n >= batches/2 {
			hits, reads = hits+batch-misses.Len(), reads+batch
		}
		if _, err := misses.Exec(r.ctx); err != nil {
			return err
		}
	}
	held, err := clients[0].DBSize(r.ctx).Result()
	r.record(label+keysHeld, float64(held))
	r.record(label+hitRate, 100*float64(hits)/float64(reads))
	return err
}

func (r *run) overflow(label string, mebibytes, times int, start func(...string) ([]*harness.Server, error)) error {
	limit := max(r.scaled(mebibytes*mebibyte), 8*mebibyte)
	servers, err := start("--maxmemory", strconv.Itoa(limit), "--maxmemory-policy", "allkeys-lru")
	if err != nil {
		return err
	}
	var clients []*redis.Client
	for _, s := range servers {
		clients = append(clients, s.Client())
	}
	var used, resident int64
	err = r.beside(func() error {
		time.Sleep(20 * time.Millisecond)
		for i, s := range servers {
			text, infoErr := clients[i].Info(r.ctx, "memory").Result()
			logical, fieldErr := harness.ParseInfo(text).Int("used_memory")
			anonymous, statusErr := s.AnonymousMemory()
			if err := errors.Join(infoErr, fieldErr, statusErr); err != nil {
				return err
			}
			used, resident = max(used, logical), max(resident, anonymous)
		}
		return nil
	}, func() error {
		return r.writeEach(servers[0], times*limit/len(cachedValue), func(pipe redis.Pipeliner, i int) {
			pipe.Set(r.ctx, cachedKey(i), cachedValue, 0)
		})
	})
	if err == nil {
		r.record(label+peakUsed, 100*float64(used)/float64(limit))
		r.record(label+peakResident, float64(resident)/mebibyte)
		r.record(label+beyondAllowance, (float64(resident)-1.25*float64(limit))/mebibyte)
	}
	return err
}
