//go:build integration

package fsm_test

import (
	"bufio"
	"flag"
	"io"
	"testing"

	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/fsm/internal/lua/luatest"
	"github.com/mayfly/mayfly/fsm/resp"
)

var (
	programs     = flag.Int("programs", 3000, "how many generated Lua programs to compare with Redis")
	firstProgram = flag.Int("first-program", 0, "the seed of the first of them")
)

// redisReplies sends commands in a pipeline, and returns a function that reads the next reply.
func redisReplies(t *testing.T, conn io.ReadWriter, n int, command func(i int) []string) func() fsmtest.Reply {
	go func() {
		for i := range n {
			var out resp.Writer
			out.Strings(command(i)...)
			if _, err := conn.Write(out.Buf); err != nil {
				return // the reader reports it
			}
		}
	}()
	in := bufio.NewReader(conn)
	return func() fsmtest.Reply {
		reply, err := fsmtest.ReadReply(in)
		if err != nil {
			t.Fatal(err)
		}
		return reply
	}
}

func TestLuaProgramsAgreeWithRedis(t *testing.T) {
	const batch = 500
	conn, machine := launchRedis(t)(), luatest.NewMachine(t)
	differ, logged := 0, 0
	for first := 0; first < *programs; first += batch {
		sources := make([]string, min(batch, *programs-first))
		for i := range sources {
			sources[i] = luatest.Program(uint64(*firstProgram + first + i))
		}
		next := redisReplies(t, conn, len(sources), func(i int) []string { return []string{"EVAL", sources[i], "0"} })
		for i, source := range sources {
			want, got, seed := next(), machine.Do("EVAL", source, "0"), *firstProgram+first+i
			logged += len(want.Text)
			if want.Kind != '$' {
				t.Fatalf("program %d is not valid: %s\n%s", seed, want, source)
			}
			if got.String() == want.String() {
				continue
			}
			differ++
			at := 0
			for at < min(len(want.Text), len(got.Text)) && want.Text[at] == got.Text[at] {
				at++
			}
			at = max(at-60, 0)
			t.Errorf("program %d, from byte %d:\nRedis  %.200q\nMayfly %.200q", seed, at, want.Text[at:], got.Text[at:])
			if *programs == 1 {
				t.Log(source)
			} else if differ == 20 {
				t.FailNow()
			}
		}
	}
	t.Logf("%d of %d programs agree, on %d bytes of results", *programs-differ, *programs, logged)
}
