package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm/resp"
)

const (
	documentKeys = 10_000

	textSet, textGet, itemSet = "SET of the text", "GET of the text", "SET of the item"
	documentSet, documentGet  = "JSON.SET", "JSON.GET"
	smallIncrement            = "in 100 bytes"
	arrayIncrement            = "in an array of 1 MB"
	objectIncrement           = "in an object of 1 MB"
	bloomAdd                  = "BF.ADD"
	recordsMemory             = "memory of records"
	membersMemory             = "memory of short members"

	// profile has 200 bytes.
	profile = `{"id":1048576,"name":"Ada Lovelace","email":"ada@example.com","active":true,"score":98.25,` +
		`"tags":["admin","beta"],"address":{"street":"12 St James Square","city":"London"},"visits":42,"plan":"annual"}`
	// counter has 100 bytes.
	counter = `{"id":1048576,"name":"Ada Lovelace","email":"ada@example.com","tags":["admin"],"ok":true,"visits":0}`
)

func init() {
	register(suite{
		name: "documents",
		about: "JSON documents and Bloom filters: 50 connections to the leader, pipeline 16. Memory is the growth " +
			"of a lone node's RssAnon 5 s after loading 100 documents of 1 MB, over their text.",
		trials: []trial{
			{"speed", documentSpeed},
			{"records", func(r *run) error { return r.memoryOverText(recordsMemory, counters()) }},
			{"short members", func(r *run) error { return r.memoryOverText(membersMemory, shortMembers()) }},
		},
		rows: []row{
			{"JSON.SET of 200 bytes", "ops/s", documentSet, textSet, target{atLeast: 0.6}},
			{"JSON.GET of 200 bytes", "ops/s", documentGet, textGet, target{atLeast: 0.6}},
			{"JSON.NUMINCRBY " + arrayIncrement, "ops/s", arrayIncrement, smallIncrement, target{atLeast: 0.5}},
			{"JSON.NUMINCRBY " + objectIncrement, "ops/s", objectIncrement, smallIncrement, target{atLeast: 0.5}},
			{"BF.ADD of new items to one filter", "ops/s", bloomAdd, itemSet, target{atLeast: 0.7}},
			{"Arrays of 100-byte records", "times the text", recordsMemory, "", target{atMost: 3, absolute: true}},
			{"Objects of 16-byte members", "times the text", membersMemory, "", target{atMost: 3, absolute: true}},
		},
	})
}

// The members of the two documents of 1 MB
const counterCount, shortMemberCount = 10_000, 62_500

func counters() string {
	return `{"users":[` + strings.Repeat(counter+",", counterCount-1) + counter + "]}"
}

func shortMembers() string {
	members := make([]string, shortMemberCount)
	for i := range members {
		members[i] = fmt.Sprintf(`"user%d":10`, 100_000+i)
	}
	return "{" + strings.Join(members, ",") + "}"
}

// commands makes pipelines of a command, with a random number from 100,000 up to 100,000+n in place of any #.
func commands(n uint64, args ...string) drive { return numbered(100_000, n, args...) }

func numbered(least, n uint64, args ...string) drive {
	const depth = 16
	return drive{clients: 50, duration: 3 * time.Second / 2, pipelines: func(random *rand.Rand) pipeline {
		var text []byte
		return func(out *resp.Writer) (int, int) {
			for range depth {
				out.Array(len(args))
				for _, arg := range args {
					before, after, varies := strings.Cut(arg, "#")
					text = append(text[:0], before...)
					if varies {
						text = append(strconv.AppendUint(text, least+random.Uint64N(n), 10), after...)
					}
					out.Bulk(text)
				}
			}
			return depth, depth
		}
	}}
}

// The SETs come first so that the GETs find their keys.
func documentSpeed(r *run) error {
	return r.withRoles(func(leader, _ *harness.Server) error {
		client := leader.Client()
		measure := func(figure string, load drive) error { return r.throughput(figure, load, leader) }
		return errors.Join(
			client.JSONSet(r.ctx, "small", "$", counter).Err(),
			client.JSONMSet(r.ctx, "array", "$", counters(), "object", "$", shortMembers()).Err(),
			client.BFReserve(r.ctx, "seen", 0.01, 1_000_000).Err(),
			measure(textSet, commands(documentKeys, "SET", "text:#", profile)),
			measure(documentSet, commands(documentKeys, "JSON.SET", "json:#", "$", profile)),
			measure(textGet, commands(documentKeys, "GET", "text:#")),
			measure(documentGet, commands(documentKeys, "JSON.GET", "json:#", "$")),
			measure(smallIncrement, commands(1, "JSON.NUMINCRBY", "small", "$.visits", "1")),
			measure(arrayIncrement, numbered(0, counterCount, "JSON.NUMINCRBY", "array", "$.users[#].visits", "1")),
			measure(objectIncrement, commands(shortMemberCount, "JSON.NUMINCRBY", "object", "$.user#", "1")),
			measure(itemSet, commands(100_000, "SET", "key:#", smallValue)),
			measure(bloomAdd, commands(1<<60, "BF.ADD", "seen", "item:#")))
	})
}

func (r *run) memoryOverText(figure, text string) error {
	c, err := r.lab.StartCluster(1)
	if err != nil {
		return err
	}
	s, documents := c.Nodes[0].Server, r.scaled(100)
	empty, err := s.AnonymousMemory()
	client := s.Client()
	for i := 0; i < documents && err == nil; i++ {
		err = client.JSONSet(r.ctx, cachedKey(i), "$", text).Err()
	}
	if err == nil {
		err = sleepUntil(r.ctx, time.Now().Add(time.Duration(float64(settleTime)*min(r.scale, 1))))
	}
	if err != nil {
		return err
	}
	full, err := s.AnonymousMemory()
	r.record(figure, float64(full-empty)/float64(documents*len(text)))
	return err
}
