package store

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/mayfly/mayfly/cluster/internal/format"
	"github.com/mayfly/mayfly/cluster/internal/simdisk"
)

func TestRecoveryOfADivergedMemberMustBeAskedFor(t *testing.T) {
	for _, setAside := range []bool{false, true} {
		d := simdisk.New(0)
		shortLife(d)
		d = d.Kill()
		f := mustOpen(t, d)
		f.Update(func(id *Identity) bool { id.Diverged = true; return true })
		if setAside {
			_, err := f.setAside(f.Identity())
			must(t, err)
		}
		r := Recovery{Disk: d.Kill(), Dir: simulatedDir}
		if s, err := Examine(r); err != nil || !s.Diverged {
			t.Errorf("it was examined as %+v, %v", s, err)
		}
		if _, err := Recover(r, ownAddress); !errors.Is(err, ErrDiverged) {
			t.Errorf("it was recovered with %v", err)
		}
		r.AcceptDiverged = true
		_, err := Recover(r, ownAddress)
		must(t, err)
	}
}

func TestSkipNamesWhatIsLostOrWhyItCannot(t *testing.T) {
	piece := func(origin string, seq, offset uint64, part string) format.Entry {
		return format.Entry{
			Kind: format.Piece, Origin: origin, Seq: seq, Offset: offset, Total: 6, Parts: [][]byte{[]byte(part)},
		}
	}
	d := simdisk.New(0)
	shortLife(d)
	d = d.Kill()
	f := mustOpen(t, d)
	for i, e := range []format.Entry{
		piece("a", 1, 0, "ab"), piece("b", 2, 2, "xx"), piece("a", 3, 2, "cd"), piece("a", 5, 4, "ef"),
		piece("b", 3, 4, "yy"), {Kind: format.Hello, Origin: "c"},
	} {
		data := e.Encode()
		format.Seal(data, 2, 0, 0)
		must(t, f.Log.StoreLog(&raft.Log{Index: uint64(7 + i), Term: 2, Data: data}))
	}
	d = d.Kill()
	for index, want := range map[uint64]string{
		2:  "the log to replay starts at entry 3",
		3:  "[] data is cut short",
		9:  "a piece of a write that a later entry completes",
		10: "[abcdef] <nil>",
		11: "[] it ends a write of 6 bytes whose start has left the log",
		12: "it holds no commands",
		13: "the log ends at entry 12",
	} {
		s, err := Examine(Recovery{Disk: d, Dir: simulatedDir, Skip: []uint64{index}})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s %v", s.Skipped[0].Payloads, s.Skipped[0].Unreadable)
		}
		if !strings.HasSuffix(got, want) {
			t.Errorf("entry %d: got %q, want %q", index, got, want)
		}
	}
}
