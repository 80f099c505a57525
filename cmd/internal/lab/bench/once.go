package bench

import (
	"math/rand/v2"
	"strconv"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/resp"
)

const (
	plainSets      = "SET"
	onceSets       = "ONCE ... SET"
	setsUnrecorded = "SET, with a feed that matches nothing"
	setsRecorded   = "SET, with a feed that matches everything"
	setsWithValues = "SET, with a feed that matches everything, with VALUES"
)

func init() {
	register(suite{
		name:  "once",
		about: "What a token and a change feed cost a SET: 50 connections to the leader, pipeline 16.",
		trials: []trial{
			setsAfter(plainSets, sets(16)),
			// Tokens are purged during the run, as they are in a cluster that has been up for a while.
			setsAfter(onceSets, setsWithTokens(16), "CONFIG", "SET", "once-ttl", "1"),
			setsAfter(setsUnrecorded, sets(16), "FEED", "ADD", "feed", "EVENTS", "all", "MATCH", "other:*"),
			setsAfter(setsRecorded, sets(16), "FEED", "ADD", "feed", "EVENTS", "all"),
			setsAfter(setsWithValues, sets(16), "FEED", "ADD", "feed", "EVENTS", "all", "VALUES"),
		},
		rows: []row{
			{onceSets, "ops/s", onceSets, plainSets, target{atLeast: 0.7}},
			{setsUnrecorded, "ops/s", setsUnrecorded, plainSets, target{atLeast: 0.97}},
			{setsRecorded, "ops/s", setsRecorded, plainSets, target{atLeast: 0.5}},
			{setsWithValues, "ops/s", setsWithValues, plainSets, target{atLeast: 0.5}},
		},
	})
}

// setsAfter measures a load on a new cluster that has been given the command, if any.
func setsAfter(figure string, load drive, command ...any) trial {
	return trial{figure, func(r *run) error {
		return r.withRoles(func(leader, _ *harness.Server) error {
			if len(command) > 0 {
				if err := leader.Client().Do(r.ctx, command...).Err(); err != nil {
					return err
				}
			}
			return r.throughput(figure, load, leader)
		})
	}}
}

// setsWithTokens is sets with each command inside ONCE, under a new token of about 25 bytes.
func setsWithTokens(depth int) drive {
	load := sets(depth)
	load.pipelines = func(random *rand.Rand) pipeline {
		var text []byte
		return func(out *resp.Writer) (int, int) {
			for range depth {
				out.Array(5)
				out.BulkString("ONCE")
				text = strconv.AppendUint(strconv.AppendUint(text[:0], random.Uint64(), 32), random.Uint64(), 32)
				out.Bulk(text)
				out.BulkString("SET")
				text = strconv.AppendUint(text[:0], 1e15+random.Uint64N(100_000), 10)
				copy(text, "key:")
				out.Bulk(text)
				out.BulkString(smallValue)
			}
			return depth, depth
		}
	}
	return load
}
