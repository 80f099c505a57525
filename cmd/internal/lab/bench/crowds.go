package bench

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/resp"
)

const (
	crowdClients, crowdFields = 1000, 500_000

	// The figures of a system are its name and one of these.
	crowdServed, firstHSet = ", clients served in", ", first HSET"
)

func init() {
	register(suite{
		name: "crowds",
		about: "One command that has much waiting on it, on the leader, against Redis with `appendfsync always`. " +
			"The expiry cycle is off for the HSET, so that it meets every dead field.",
		trials: []trial{
			{"Mayfly", func(r *run) error {
				return r.withRoles(func(leader, _ *harness.Server) error {
					return errors.Join(r.serveCrowd("Mayfly", leader), r.outliveFields("Mayfly", leader))
				}, "--expire-strategy", "lazy")
			}},
			{"Redis", func(r *run) error {
				servers, err := r.lab.StartReplicatedRedis(durableRedis...)
				if err != nil {
					return err
				}
				return r.serveCrowd("Redis", servers[0])
			}},
		},
		rows: []row{
			{"One push that serves 1,000 blocked clients", "ms", "Mayfly" + crowdServed, "Redis" + crowdServed,
				target{atMost: 3}},
			{"The first HSET after 500,000 fields expire together", "ms", "Mayfly" + firstHSet, "", target{}},
		},
	})
}

// serveCrowd times a push until the last of the clients has its element.
func (r *run) serveCrowd(system string, s *harness.Server) error {
	var pop resp.Writer
	pop.Strings("BLPOP", "jobs", "0")
	crowd := make([]*bufio.Reader, r.scaled(crowdClients))
	for i := range crowd {
		conn, err := dialWithDeadline(s)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		if _, err := conn.Write(pop.Buf); err != nil {
			return err
		}
		crowd[i] = bufio.NewReader(conn)
	}
	client := s.Client()
	err := errors.Join(s.WaitInfo("blocked_clients", strconv.Itoa(len(crowd))), client.Ping(r.ctx).Err())
	if err != nil {
		return err
	}
	start := time.Now()
	err = client.RPush(r.ctx, "jobs", slices.Repeat([]string{"job"}, len(crowd))).Err()
	for i := 0; i < len(crowd) && err == nil; i++ {
		err = skipReplies(crowd[i], 1)
	}
	r.record(system+crowdServed, millis(time.Since(start)))
	return err
}

// outliveFields times a write to a hash in which all fields but one have just died.
func (r *run) outliveFields(system string, s *harness.Server) error {
	const atOnce = 1000
	client, fields := s.Client(), r.scaled(crowdFields)
	inParts := func(do func(names []string) error) (err error) {
		for from := 0; from < fields && err == nil; from += atOnce {
			var names []string
			for i := from; i < min(from+atOnce, fields); i++ {
				names = append(names, cachedKey(i))
			}
			err = do(names)
		}
		return err
	}
	began := time.Now()
	err := inParts(func(names []string) error {
		pairs := []string{"lasting", smallValue}
		for _, name := range names {
			pairs = append(pairs, name, smallValue)
		}
		return client.HSet(r.ctx, "hash", pairs).Err()
	})
	if err != nil {
		return err
	}
	due := time.Now().Add(2*time.Since(began) + time.Second)
	err = inParts(func(names []string) error { return client.HPExpireAt(r.ctx, "hash", due, names...).Err() })
	if err := errors.Join(err, sleepUntil(r.ctx, due.Add(100*time.Millisecond))); err != nil {
		return err
	}
	start := time.Now()
	err = client.HSet(r.ctx, "hash", "new", smallValue).Err()
	r.record(system+firstHSet, millis(time.Since(start)))
	if left, lenErr := client.HLen(r.ctx, "hash").Result(); left != 2 {
		return errors.Join(err, lenErr, fmt.Errorf("the hash has %d fields left, and not 2", left))
	}
	return err
}
