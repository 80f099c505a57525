package node_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"strconv"
	"testing"

	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/node"
)

// sharded is a cluster of several shards in this process.
type sharded struct {
	t testing.TB
	// base is what each node's configuration starts from, and size the number of nodes in a shard.
	base   node.Config
	size   int
	shards map[string][]*node.Node
	// configs has that of each shard's last node.
	configs map[string]node.Config
	// admin is a connection to a node of main.
	admin *conn
}

// startShards starts main and the named shards, which have no slots yet.
func startShards(t testing.TB, base node.Config, size int, names ...string) *sharded {
	settings := map[string]string{"request-timeout": "30000"}
	maps.Copy(settings, base.Settings)
	base.Settings, base.BootstrapExpect = settings, size
	s := &sharded{t: t, base: base, size: size, shards: map[string][]*node.Node{}, configs: map[string]node.Config{}}
	for _, name := range append([]string{shard.Main}, names...) {
		s.add(name)
	}
	s.admin = s.dial(shard.Main)
	s.awaitLinks()
	return s
}

func (s *sharded) add(name string) {
	cfg := s.base
	cfg.Shard = name
	for _, n := range s.shards[shard.Main] {
		cfg.Join = append(cfg.Join, n.PeerAddr())
	}
	for i := range s.size {
		cfg.ID = fmt.Sprint(name, i+1)
		if testing.Verbose() {
			cfg.Logger = slog.New(slog.NewTextHandler(os.Stderr, nil)).With("node", cfg.ID)
		}
		cfg.Dir = s.t.TempDir()
		n := start(s.t, cfg)
		s.configs[name] = cfg
		s.shards[name], cfg.Join = append(s.shards[name], n), append(cfg.Join, n.PeerAddr())
	}
	for _, n := range s.shards[name] {
		ready(s.t, n)
	}
}

// awaitLinks returns once every running node has heard from every shard.
func (s *sharded) awaitLinks() {
	for _, nodes := range s.shards {
		for _, n := range nodes {
			c := dial(s.t, n.Addr())
			eventually(s.t, "every shard up", func() bool {
				up := 0
				for _, summary := range c.overview().Shards {
					if summary.Up {
						up++
					}
				}
				return up == len(s.shards)
			})
		}
	}
}

func (s *sharded) dial(name string) *conn { return dial(s.t, s.shards[name][0].Addr()) }

func (c *conn) overview() (o shard.Overview) {
	c.t.Helper()
	reply := c.do("mayfly shards")
	text, err := strconv.Unquote(reply)
	if err != nil {
		c.t.Fatal(reply)
	}
	must(c.t, json.Unmarshal([]byte(text), &o))
	return o
}

// awaitMoves returns why the plan was given up, if it was.
func (c *conn) awaitMoves() (failure string) {
	c.t.Helper()
	eventually(c.t, "the end of the moves", func() bool {
		o := c.overview()
		failure = o.Map.Failure
		return o.Map.Moving() == nil
	})
	return failure
}

// order gives one of the orders of MAYFLY SHARDS, and waits until it has been carried out.
func (s *sharded) order(words string) *sharded {
	s.t.Helper()
	s.admin.expect("mayfly shards "+words, "OK")
	if failure := s.admin.awaitMoves(); failure != "" {
		s.t.Fatalf("%s: %s", words, failure)
	}
	return s
}

// keyOn returns a key with the prefix that the shard has now.
func (s *sharded) keyOn(name, prefix string) string {
	layout := s.admin.overview().Map
	for i := 0; ; i++ {
		if key := fmt.Sprint(prefix, i); layout.Find(name).Slots.Has(shard.Slot([]byte(key))) {
			return key
		}
	}
}

// keyInLastSlot returns a key with the prefix that the first move away from main takes.
func keyInLastSlot(prefix string) string {
	for i := 0; ; i++ {
		if key := fmt.Sprint(prefix, i); shard.Slot([]byte(key)) >= shard.Slots-64 {
			return key
		}
	}
}

// restart stops the node of a shard of one, and starts it on a folder, at the same peer address.
func (s *sharded) restart(name, dir string) {
	cfg, old := s.configs[name], s.shards[name][0]
	must(s.t, old.Close())
	cfg.Dir, cfg.PeerListen = dir, old.PeerAddr()
	s.configs[name], s.shards[name][0] = cfg, ready(s.t, start(s.t, cfg))
	s.admin = s.dial(shard.Main)
}

// copyFolder copies the folder of a shard of one, between two runs of its node.
func (s *sharded) copyFolder(name, to string) {
	dir := s.configs[name].Dir
	must(s.t, s.shards[name][0].Close())
	must(s.t, os.CopyFS(to, os.DirFS(dir)))
	s.restart(name, dir)
	s.awaitLinks()
}
