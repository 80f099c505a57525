package fsm_test

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/fsm/resp"
)

// extremes are arguments that changing a few bytes would seldom make.
var extremes = []string{
	"", "0", "-1", "1", "2147483647", "2147483648", "-2147483649", "4294967296", "4611686018427387904",
	"9223372036854775807", "-9223372036854775807", "-9223372036854775808", "18446744073709551615", "inf", "-inf",
	"nan", "1e308", "-1e308", "5e-324", "(", "(inf", "[", "+", "-", "*", "$", ">", "0-0", "1-*",
	"18446744073709551615-18446744073709551615", "#2147483647", "string:1", "hash:1", "list:1", "set:1", "zset:1",
	"stream:1", "ReJSON-RL:1", "MBbloom--:1", "$..*",
}

// smallValues keeps an input from spending its time on filling memory.
var smallValues = fsm.ConfigSetOp(map[string]string{"proto-max-bulk-len": "1mb"})

// parseCommands reads a command from each line. Each pair of bytes in swaps puts
// one of the extremes in place of an argument.
func parseCommands(lines, swaps []byte) (ops []fsm.Op) {
	var args []*[]byte
	for line := range bytes.Lines(lines) {
		if words, _ := resp.SplitLine(line); len(words) > 0 {
			ops = append(ops, fsm.Op{Args: words, RESP3: len(line)%2 == 0})
			for i := range words[1:] {
				args = append(args, &words[1+i])
			}
		}
	}
	for ; len(swaps) >= 2 && len(args) > 0; swaps = swaps[2:] {
		*args[int(swaps[0])%len(args)] = []byte(extremes[int(swaps[1])%len(extremes)])
	}
	// A node logs only what it can resolve, and takes no internal command from a client.
	return slices.DeleteFunc(ops, func(o fsm.Op) bool {
		row, err := table.Resolve(o.Args)
		return err != nil || row.Is(command.Internal)
	})
}

func nextLines(g *fsmtest.Generator, n int) (lines []byte) {
	for range n {
		for _, arg := range g.Next().Args {
			lines = append(resp.AppendQuoted(lines, []byte(arg)), ' ')
		}
		lines = append(lines, '\n')
	}
	return lines
}

// A command that panics or fails in the log would stop every node, and again on
// replay. So whatever its arguments, it must get one reply, leave the same state
// on the other nodes, and leave one that a snapshot can hold.
func FuzzCommands(f *testing.F) {
	var states [][]byte
	for i, family := range fsmtest.Families() {
		r, g := newRig(f), fsmtest.New(1, family, false)
		g.Now = int64(r.now)
		r.apply(fsm.ConfigSetOp(fsmtest.Settings()), smallValues)
		r.apply(parseCommands(nextLines(g, 150), nil)...)
		states = append(states, r.save(r.machine.Freeze()))
		for n := range byte(40) {
			f.Add(uint8(i), nextLines(g, 4), []byte{n, n})
		}
	}
	f.Fuzz(func(t *testing.T, state uint8, lines, swaps []byte) {
		origin, other := newRig(t), newRig(t)
		for _, r := range []*rig{origin, other} {
			r.check(r.machine.Restore(bytes.NewReader(states[int(state)%len(states)])))
		}
		for i, o := range parseCommands(lines, swaps) {
			// Only in a transaction does a command that would block reply at once.
			o.InTx = true
			s := &stretch{time: epoch + 50<<min(i, 8), seed: uint64(i)}
			raw := origin.commit(s, [][]fsm.Op{{o}}, true)
			other.commit(s, [][]fsm.Op{{o}}, false)
			in := bufio.NewReader(bytes.NewReader(raw))
			if _, err := fsmtest.ReadReply(in); err != nil {
				t.Fatalf("%.80q got no whole reply: %.200q", o.Args, raw)
			} else if _, err := in.Peek(1); err != io.EOF {
				t.Fatalf("%.80q got several replies: %.200q", o.Args, raw)
			}
		}
		other.restart()
		if !bytes.Equal(origin.save(origin.machine.Freeze()), other.save(other.machine.Freeze())) {
			t.Fatal("the origin differs from another node that was then restarted")
		}
	})
}
