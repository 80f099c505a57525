//go:build integration

package fsm_test

import (
	"bufio"
	"encoding/binary"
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

// Redis's C library is not always nearest to the truth either, so a small share may differ in the last bit or two.
func TestLuaMathAgreesWithRedis(t *testing.T) {
	const source = `local f, scale, shift, results = math[ARGV[1]], ARGV[2], ARGV[3], {}
		for i = 1, 2000 do
			local x, y = (i * 0.6180339887 % 1 - shift) * scale, (i * 0.7548776662 % 1 - 0.5) * 60
			results[i] = struct.pack('<d', f(x, y))
		end
		return table.concat(results)`
	redis, machine := fsmtest.NewSession(t, 2, launchRedis(t)), luatest.NewMachine(t)
	for _, c := range []struct {
		function, scale, shift string
		leastEqual             int
	}{
		{"exp", "1500", "0.5", 1990}, {"exp", "2", "0.5", 1990}, {"log", "1e9", "0", 1990}, {"log", "2", "0", 1990},
		{"pow", "100", "0", 1990}, {"pow", "1e11", "0", 1990}, {"sin", "20", "0.5", 1990},
		{"sin", "1e300", "0.5", 1990},
		{"cos", "1e12", "0.5", 1990}, {"tan", "20", "0.5", 1980}, {"asin", "2", "0.5", 1990},
		{"acos", "2", "0.5", 1990},
		{"atan", "20", "0.5", 1990}, {"atan2", "50", "0.5", 1990}, {"fmod", "1e200", "0.5", 2000},
		{"log10", "1e6", "0", 1800}, {"sinh", "20", "0.5", 1300}, {"cosh", "200", "0.5", 1300},
		{"tanh", "8", "0.5", 1300},
	} {
		command := []string{"EVAL", source, "0", c.function, c.scale, c.shift}
		want, got, equal := []byte(redis.Do(command...).Text), []byte(machine.Do(command...).Text), 0
		for i := 0; i < len(want); i += 8 {
			apart := int64(binary.LittleEndian.Uint64(want[i:]) - binary.LittleEndian.Uint64(got[i:]))
			if apart == 0 {
				equal++
			} else if apart < -2 || apart > 2 {
				t.Fatalf("%v: result %d is %d places from Redis's", c, i/8+1, apart)
			}
		}
		t.Logf("%s to %s: %d of 2000 are equal", c.function, c.scale, equal)
		if equal < c.leastEqual {
			t.Errorf("%v: too few are equal", c)
		}
	}
}
