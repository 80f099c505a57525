//go:build integration

package differential

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node"
)

var (
	seedFlag = flag.Uint64("seed", 1, "seed of the commands; 0 picks one at random")
	commands = flag.Int("commands", 4000, "commands for each family and protocol")
)

const (
	// contentsEvery is how many commands pass between comparisons of all the data.
	contentsEvery = 250
	// shownCommands of those before a difference go in its report.
	shownCommands = 15
	// replyLimit ends a test whose server has stopped answering.
	replyLimit = time.Minute
)

// pair is a Redis and a Mayfly node that get the same commands.
type pair struct {
	t             *testing.T
	redis, mayfly *fsmtest.Session
	db            int
	history       []string
}

func startPair(t *testing.T, protocol int) *pair {
	harness.Require(t, "redis-server")
	redis, err := harness.ForTest(t, "").StartRedis("redis")
	if err != nil {
		t.Fatal(err)
	}
	const anyPort = "127.0.0.1:0"
	n, err := node.Start(node.Config{
		Dir: t.TempDir(), Listen: anyPort, HTTPListen: anyPort, PeerListen: anyPort, Fsync: "never",
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := n.Close(); err != nil {
			t.Error(err)
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), replyLimit)
	defer cancel()
	if err := n.WaitReady(ctx); err != nil {
		t.Fatal(err)
	}
	return &pair{t: t, redis: connect(t, protocol, redis.Addr), mayfly: connect(t, protocol, n.Addr())}
}

// patientConn gives each read replyLimit.
type patientConn struct{ net.Conn }

func (c patientConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(replyLimit)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func connect(t *testing.T, protocol int, addr string) *fsmtest.Session {
	return fsmtest.NewSession(t, protocol, func() io.ReadWriter {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		return patientConn{conn}
	})
}

func (p *pair) differ(what, redis, mayfly string) {
	p.t.Helper()
	p.t.Fatalf("%s differs after:\n%s\nRedis:  %.1000s\nMayfly: %.1000s",
		what, strings.Join(p.history[max(0, len(p.history)-shownCommands):], "\n"), redis, mayfly)
}

// send gives both servers a command and returns their replies.
func (p *pair) send(db int, args ...string) (want, got fsmtest.Reply) {
	if db != p.db {
		p.db = db
		p.compare(fsmtest.Command{Args: []string{"SELECT", strconv.Itoa(db)}, DB: db})
	}
	// Redis's SORT refuses good numbers while C's errno still holds ERANGE from an
	// earlier command. Reading a score clears it, and this one stores nothing.
	if strings.HasPrefix(strings.ToUpper(args[0]), "SORT") {
		p.redis.Do("ZADD", "never-made", "XX", "1.5", "member")
	}
	return p.redis.Do(args...), p.mayfly.Do(args...)
}

func (p *pair) compare(c fsmtest.Command) fsmtest.Reply {
	want, got := p.send(c.DB, c.Args...)
	if !c.Agree(want, got) {
		p.differ("the reply to "+c.String(), want.String(), got.String())
	}
	return want
}

func (p *pair) compareEvents() {
	if want, got := p.redis.Events(), p.mayfly.Events(); !slices.Equal(want, got) {
		p.differ("what was published", fmt.Sprint(want), fmt.Sprint(got))
	}
}

func (p *pair) compareContents() {
	for db := range keyspace.Databases {
		want, got := p.send(db, "KEYS", "*")
		want, got = want.Sorted(1), got.Sorted(1)
		if want.String() != got.String() {
			p.differ(fmt.Sprint("the list of keys in database ", db), want.String(), got.String())
		}
		for _, key := range want.Items {
			valueType := p.compare(fsmtest.Command{Args: []string{"TYPE", key.Text}, DB: db}).Text
			for _, c := range fsmtest.Dump(valueType, key.Text) {
				c.DB = db
				p.compare(c)
			}
		}
	}
}

func TestFamily(t *testing.T) {
	seed := *seedFlag
	if seed == 0 {
		seed = rand.Uint64()
	}
	for _, family := range fsmtest.Families() {
		for _, protocol := range []int{2, 3} {
			t.Run(fmt.Sprintf("%s/RESP%d", family, protocol), func(t *testing.T) {
				t.Logf("to repeat: -run %s -seed %d -commands %d", t.Name(), seed, *commands)
				p := startPair(t, protocol)
				for name, value := range fsmtest.Settings() {
					p.compare(fsmtest.Command{Args: []string{"CONFIG", "SET", name, value}})
				}
				g := fsmtest.New(seed+uint64(protocol), family, true)
				for i := 1; i <= *commands || g.Pending(); i++ {
					c := g.Next()
					p.history = append(p.history, c.String())
					p.compare(c)
					if g.Pending() {
						continue
					}
					p.compareEvents()
					if i%contentsEvery == 0 || i >= *commands {
						p.compareContents()
					}
				}
			})
		}
	}
}

// TestCommandTable compares each data command's arity and key positions, and
// checks that TestFamily sends every one that Redis has.
func TestCommandTable(t *testing.T) {
	p := startPair(t, 2)
	shape := func(info fsmtest.Reply, withKeys bool) string {
		if len(info.Items) != 1 || len(info.Items[0].Items) < 6 {
			return info.String()
		}
		row := info.Items[0].Items
		if !withKeys {
			return "arity " + row[1].Text
		}
		return fmt.Sprintf("arity %s, keys %s to %s by %s", row[1].Text, row[3].Text, row[4].Text, row[5].Text)
	}
	for _, spec := range fsm.Commands() {
		if spec.Is(command.Internal) {
			continue
		}
		want, got := p.send(0, "COMMAND", "INFO", spec.Name)
		inRedis := !want.Items[0].Null
		if covered, compared := fsmtest.Covers(spec.Name); !covered || inRedis && !compared {
			t.Errorf("no rule in fsmtest makes %s for comparison", spec.Name)
		}
		// Redis lists a shard channel among the keys only so that Redis Cluster
		// can route by it, and marks it not_key.
		withKeys := !strings.Contains(want.String(), "not_key")
		if want, got := shape(want, withKeys), shape(got, withKeys); inRedis && want != got {
			t.Errorf("%s: Redis has %s; Mayfly has %s", spec.Name, want, got)
		}
	}
}
