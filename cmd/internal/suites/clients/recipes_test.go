//go:build integration

package clients

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
	"github.com/mayfly/mayfly/node/once"
)

// recipe returns the program in a language from a how-to guide, with the three addresses in it.
func (s *site) recipe(guide, language string, addrs ...string) string {
	s.Helper()
	page, err := os.ReadFile("../../../../docs/how-to/" + guide)
	must(s.T, err)
	block := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(page)
	if block == nil {
		s.Fatalf("%s has no program in %s", guide, language)
	}
	return strings.NewReplacer("mayfly1:6379", addrs[0], "mayfly2:6379", addrs[1], "mayfly3:6379", addrs[2]).
		Replace(string(block[1]))
}

// swallowReplies listens as a node that applies each connection's first request and then hangs up.
func (s *site) swallowReplies() (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(s.T, err)
	s.Cleanup(func() { must(s.T, listener.Close()) })
	go func() {
		buffer := make([]byte, 4096)
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", s.own.Addr); err == nil {
				n, _ := client.Read(buffer)
				_, _ = server.Write(buffer[:n])
				_, _ = server.Read(buffer)
				_ = server.Close()
			}
			_ = client.Close()
		}
	}()
	return listener.Addr().String()
}

// The first node loses the reply, and the second, the leader, is dead.
func TestRetryRecipes(t *testing.T) {
	commands := map[string][]string{
		"python": {harness.Require(t, python), "-c"},
		"ruby":   {harness.Require(t, ruby), "-e"},
	}
	s := newSite(t)
	s.killLeader()
	must(t, harness.Poll(func() error { return s.own.Client().Del(t.Context(), "balance").Err() }))
	witness := s.witness.Client()
	for language, command := range commands {
		program := s.recipe("retry.md", language, s.swallowReplies(), s.leader.Addr, s.witness.Addr)
		before, err := s.witness.InfoInt("once_replays")
		must(t, err)
		out, err := exec.CommandContext(t.Context(), command[0], command[1], program).CombinedOutput()
		if err != nil || string(out) != "100\n" {
			t.Fatalf("%s: %v: %s", language, err, out)
		}
		must(t, s.witness.WaitInfo("once_replays", fmt.Sprint(before+1)))
		if balance, err := witness.GetDel(t.Context(), "balance").Result(); balance != "100" {
			t.Fatalf("%s: the balance is %q (%v)", language, balance, err)
		}
	}
}

// scribble changes keys in many ways until stop is set, and counts its rounds in the key "rounds".
func scribble(ctx context.Context, client *redis.Client, rounds *atomic.Int64, stop *atomic.Bool) error {
	random := rand.New(rand.NewPCG(1, 1))
	key := func(kind string) string { return fmt.Sprint(kind, random.IntN(20)) }
	for !stop.Load() {
		pipe := client.Pipeline()
		pipe.Set(ctx, key("s"), random.Int(), 0)
		pipe.Set(ctx, key("s"), "brief", 20*time.Millisecond)
		pipe.Append(ctx, key("s"), "\xff")
		pipe.Copy(ctx, key("s"), key("c"), 0, true)
		pipe.RPush(ctx, key("l"), random.Int())
		pipe.Expire(ctx, key("l"), time.Hour)
		pipe.HIncrBy(ctx, key("h"), key("f"), 1)
		pipe.HPExpire(ctx, key("h"), 20*time.Millisecond, key("f"))
		pipe.Del(ctx, key("l"), key("s"))
		count := pipe.Incr(ctx, "rounds")
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
		if want := rounds.Add(1); count.Val() != want {
			return fmt.Errorf("round %d counted %d", want, count.Val())
		}
	}
	return nil
}

const listTable = `import sqlite3
for key, kind, value, deadline in sqlite3.connect("%s", timeout=60).execute("SELECT * FROM keys ORDER BY key"):
    print(key.decode(), kind, value.hex(), deadline)`

// tableIsEqual compares the recipe's table with the database.
func (s *site) tableIsEqual(client *redis.Client) error {
	ctx := s.Context()
	keys, err := client.Keys(ctx, "*").Result()
	if err != nil {
		return err
	}
	slices.Sort(keys)
	var want strings.Builder
	for _, key := range keys {
		kind, value := client.Type(ctx, key).Val(), client.Dump(ctx, key).Val()
		if kind == "string" {
			value = client.Get(ctx, key).Val()
		}
		if key != "changes" {
			fmt.Fprintf(&want, "%s %s %x %v\n", key, kind, value, client.Do(ctx, "pexpiretime", key).Val())
		}
	}
	got, err := exec.CommandContext(ctx, python, "-c", fmt.Sprintf(listTable, s.path("copy.db"))).CombinedOutput()
	if err != nil || string(got) != want.String() {
		return fmt.Errorf("the table has (%v):\n%.2000s\nwant:\n%.2000s", err, got, &want)
	}
	return nil
}

func TestSQLiteRecipe(t *testing.T) {
	harness.Require(t, python)
	s := newSite(t)
	ctx := t.Context()
	client := once.NewClient(&redis.Options{Addr: s.leader.Addr, ReadTimeout: time.Minute}, s.own.Addr, s.witness.Addr)
	defer func() { must(t, client.Close()) }()
	consumer := s.lab.Command("consumer", python, "-c",
		s.recipe("follow-changes.md", "python", s.leader.Addr, s.own.Addr, s.witness.Addr))
	settle := func() { must(t, harness.Poll(func() error { return s.tableIsEqual(client) })) }
	must(t, client.Set(ctx, "older than the feed", "v", 0).Err())
	must(t, consumer.Start())
	settle()

	var rounds atomic.Int64
	var stop atomic.Bool
	var writer errgroup.Group
	writer.Go(func() error {
		defer stop.Store(true)
		return scribble(ctx, client, &rounds, &stop)
	})
	for _, strike := range []func(){consumer.Kill, s.killLeader, func() { must(t, consumer.Start()) },
		consumer.Kill, func() { must(t, consumer.Start()) }, func() { stop.Store(true) }} {
		goal := rounds.Load() + 20
		must(t, harness.Poll(func() error {
			if rounds.Load() < goal && !stop.Load() {
				return fmt.Errorf("the writer is at round %d of %d", rounds.Load(), goal)
			}
			return nil
		}))
		strike()
	}
	must(t, writer.Wait())
	settle()

	// Records that it never sees, and then a flush.
	consumer.Kill()
	must(t, client.Do(ctx, "feed", "add", "changes", "events", "all", "maxlen", 1).Err())
	must(t, client.XTrimMaxLen(ctx, "changes", 0).Err())
	must(t, client.MSet(ctx, "missed", 1, "seen", 2).Err())
	must(t, consumer.Start())
	settle()
	must(t, client.FlushAll(ctx).Err())
	must(t, client.Set(ctx, "after the flush", "v", 0).Err())
	settle()
}
