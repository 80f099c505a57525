//go:build integration

package node_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
)

var record = flag.Bool("record", false, "rewrite the transcripts with Redis's replies")

func startRedis(t *testing.T) string {
	if _, err := exec.LookPath("redis-server"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, l.Close())
	_, port, _ := strings.Cut(l.Addr().String(), ":")
	redis := exec.Command("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir())
	must(t, redis.Start())
	t.Cleanup(func() { _, _ = redis.Process.Kill(), redis.Wait() })
	eventually(t, "Redis listen", func() bool {
		c, err := net.Dial("tcp", l.Addr().String())
		return err == nil && c.Close() == nil
	})
	return l.Addr().String()
}

func TestTranscriptsAreRedis(t *testing.T) {
	eachTranscript(t, func(t *testing.T, path, transcript string) {
		addr := startRedis(t)
		if played := play(t, transcript, addr, addr); *record {
			must(t, os.WriteFile(path, []byte(played), 0o644))
		} else {
			compare(t, played, transcript)
		}
	})
}

// Three connections on two nodes interleave random pipelines of transactions,
// watches, scripts and plain commands.
func TestRandomTransactionsMatchRedis(t *testing.T) {
	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	commands := []string{
		"MULTI", "MULTI", "MULTI", "EXEC", "EXEC", "EXEC", "EXEC", "DISCARD", "WATCH K", "WATCH K K", "UNWATCH",
		"GET K", "GET K", "SET K 1", "SET K x", "INCR K", "DEL K", "DEL K", "RPUSH K e", "LPOP K", "LRANGE K 0 -1",
		"RENAME K K", "SETNX K 5", "EXPIRE K 10000", "PERSIST K", "PEXPIREAT K 1", "MOVE K 1",
		"SELECT 0", "SELECT 0", "SELECT 1", "PING", "DBSIZE", "FLUSHDB", "SWAPDB 0 1", "GET", "PUBLISH nobody K",
		`EVAL "return redis.call('exists',KEYS[1])+redis.call('del',KEYS[2])" 2 K K`,
	}
	var transcript strings.Builder
	for range 3000 {
		var pipeline []string
		for range 1 + random.IntN(4) {
			words := strings.Split(commands[random.IntN(len(commands))], " ")
			for i := range words {
				if words[i] == "K" {
					words[i] = fmt.Sprint("k", random.IntN(6))
				}
			}
			pipeline = append(pipeline, strings.Join(words, " "))
		}
		fmt.Fprintf(&transcript, "%c> %s\n", 'a'+random.IntN(3), strings.Join(pipeline, " ; "))
	}
	addr, nodes := startRedis(t), startThree(t)
	compare(t, play(t, transcript.String(), addr, addr), play(t, transcript.String(), nodes[0].Addr(), nodes[1].Addr()))
}
