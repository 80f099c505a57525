//go:build integration

package node_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

// stateCommands move a connection among its states, and try what each state allows.
// There is no wrong password, because Redis 8.0.2 gives one no reply in the middle of a pipeline.
var stateCommands = []string{
	"MULTI", "MULTI", "EXEC", "EXEC", "EXEC", "DISCARD", "WATCH k", "UNWATCH", "RESET",
	"CLIENT REPLY OFF", "CLIENT REPLY SKIP", "CLIENT REPLY ON", "CLIENT REPLY ON",
	"SUBSCRIBE news", "PSUBSCRIBE n*", "SSUBSCRIBE shard", "UNSUBSCRIBE", "UNSUBSCRIBE", "PUNSUBSCRIBE", "SUNSUBSCRIBE",
	"CLIENT TRACKING ON", "CLIENT TRACKING ON OPTIN", "CLIENT TRACKING OFF", "CLIENT CACHING YES",
	"CLIENT TRACKINGINFO", "CLIENT GETREDIR", "CLIENT SETNAME me", "CLIENT GETNAME",
	"AUTH reader secret", "AUTH default any", "ACL WHOAMI",
	"GET fixed", "GET fixed", "SET k v", "RPUSH list e", "DEL k list", "PUBLISH heard x", "PUBSUB NUMSUB heard",
	"SELECT 1", "SELECT 0", "PING", "ECHO x", "GET", "NOSUCH",
}

// surroundings are what another connection, on another node, does between two pipelines.
var surroundings = []string{
	"CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0", "CONFIG SET maxmemory 0", "CLIENT PAUSE 2 WRITE",
	"CLIENT PAUSE 2 ALL", "ACL SETUSER reader +@write", "ACL SETUSER reader -@write", "SET k other",
}

var notQueued = regexp.MustCompile("REPLY|SUBSCRIBE|AUTH")

// randomPipeline leaves out the commands with which Redis breaks the protocol: in a
// transaction, those that give no reply, or one that CLIENT REPLY does not turn off.
// AUTH is left out there too: in Mayfly it runs after the transaction's other commands.
func randomPipeline(random *rand.Rand) (pipeline []string) {
	multi := false
	for range 4 + random.IntN(12) {
		command := stateCommands[random.IntN(len(stateCommands))]
		if multi && notQueued.MatchString(command) {
			continue
		}
		multi = command == "MULTI" || (multi && command != "EXEC" && command != "DISCARD" && command != "RESET")
		pipeline = append(pipeline, command)
	}
	return pipeline
}

// exchange returns all the bytes that a pipeline brings, however many replies they are.
func exchange(c *conn, protocol int, pipeline []string) string {
	const end = "$3\r\nend\r\n"
	c.do(fmt.Sprint("HELLO ", protocol))
	c.expect("GET fixed", `"value"`) // the node has now applied what the other connection did
	c.send(append(pipeline, "RESET", "RESET", "ECHO end")...)
	var got []byte
	for !bytes.HasSuffix(got, []byte(end)) {
		line, err := c.in.ReadBytes('\n')
		must(c.t, err)
		got = append(got, line...)
	}
	return string(got)
}

func TestRandomConnectionStatesMatchRedis(t *testing.T) {
	t.Parallel()
	redis, nodes := startRedis(t), startThree(t)
	clients := []*conn{dial(t, redis), dial(t, nodes[0].Addr())}
	others := []*conn{dial(t, redis), dial(t, nodes[1].Addr())}
	others[1].expect("CONFIG SET client-scope cluster", "OK")
	for _, other := range others {
		other.expect("ACL SETUSER reader on >secret ~* &news +@all -@write", "OK")
		other.expect("SET fixed value", "OK")
	}
	for _, addr := range []string{redis, nodes[2].Addr()} {
		dial(t, addr).expect("SUBSCRIBE heard", `["subscribe", "heard", 1]`)
	}
	random, differences, full := rand.New(rand.NewPCG(1, 0)), 0, false
	for round := 0; round < 500 && differences < 8; round++ {
		change := surroundings[random.IntN(len(surroundings))]
		if strings.HasPrefix(change, "CONFIG SET maxmemory") {
			full = strings.HasSuffix(change, " 1")
		}
		// Redis does not look at its memory during a pause, so its replies would depend on timing.
		if full && strings.HasPrefix(change, "CLIENT PAUSE") {
			continue
		}
		compare(t, others[0].do("CLIENT UNPAUSE"), others[1].do("CLIENT UNPAUSE"))
		compare(t, others[0].do(change), others[1].do(change))
		protocol, pipeline := 2+random.IntN(2), randomPipeline(random)
		want, got := exchange(clients[0], protocol, pipeline), exchange(clients[1], protocol, pipeline)
		if want != got {
			differences++
			t.Errorf("round %d, RESP%d: %s\nRedis:  %q\nMayfly: %q",
				round, protocol, strings.Join(pipeline, " ; "), want, got)
		}
	}
}
