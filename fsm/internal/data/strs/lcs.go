package strs

import (
	"math/bits"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

const (
	// lcsMaxCells is the size of table at which Redis's default settings refuse.
	// At one bit a cell it is 16 MiB here.
	lcsMaxCells = 1 << 27
	// lcsMinSide is the least that a string counts for, since the other one
	// needs a row of bits for each of the 256 values of a byte.
	lcsMinSide = 256
)

type lcsOptions struct {
	length, indexes, withLengths bool
	minLength                    int64
}

func parseLCS(args [][]byte) (o lcsOptions, err error) {
	for i := 0; i < len(args) && err == nil; i++ {
		switch word := args[i]; {
		case resp.Is(word, "len"):
			o.length = true
		case resp.Is(word, "idx"):
			o.indexes = true
		case resp.Is(word, "withmatchlen"):
			o.withLengths = true
		case resp.Is(word, "minmatchlen") && i+1 < len(args):
			i++
			o.minLength, err = resp.Int(args[i])
		default:
			err = resp.ErrSyntax
		}
	}
	if err == nil && o.length && o.indexes {
		err = resp.Error("ERR If you want both the length and indexes, please just use IDX.")
	}
	return o, err
}

func lcs(c *engine.Call) error {
	first, _, err1 := c.Typed(c.Args[1], keyspace.String)
	second, _, err2 := c.Typed(c.Args[2], keyspace.String)
	if err1 != nil || err2 != nil {
		return resp.Error("ERR The specified keys must contain string values")
	}
	o, err := parseLCS(c.Args[3:])
	if err != nil {
		return err
	}
	if max(Len(first)+1, lcsMinSide)*max(Len(second)+1, lcsMinSide) > lcsMaxCells {
		return resp.Error("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
	}
	c.Meter().Charge(priceOfRuns(Len(first), Len(second)))
	a := Bytes(first)
	runs := commonRuns(a, Bytes(second))
	var common []byte
	for _, r := range slices.Backward(runs) {
		common = append(common, a[r.a:r.a+r.length]...)
	}
	switch {
	case o.indexes:
		c.Out.Map(2)
		c.Out.BulkString("matches")
		runs = slices.DeleteFunc(runs, func(r run) bool { return int64(r.length) < o.minLength })
		replyRuns(c.Out, runs, o.withLengths)
		c.Out.BulkString("len")
		c.Out.Int(len(common))
	case o.length:
		c.Out.Int(len(common))
	default:
		c.Out.Bulk(common)
	}
	return nil
}

func replyRuns(out *resp.Writer, runs []run, withLengths bool) {
	out.Array(len(runs))
	for _, r := range runs {
		if withLengths {
			out.Array(3)
		} else {
			out.Array(2)
		}
		for _, start := range [...]int{r.a, r.b} {
			out.Array(2)
			out.Int(start)
			out.Int(start + r.length - 1)
		}
		if withLengths {
			out.Int(r.length)
		}
	}
}

// run is a stretch of the subsequence that is unbroken in both strings.
type run struct{ a, b, length int }

// priceOfRuns is the price of commonRuns on strings of these lengths: its two tables, and the way back.
func priceOfRuns(a, b int) meter.Work {
	words := (a + 1 + 256) * ((b + 63) / 64)
	return meter.Work(words)*meter.Step + meter.Work(a+b)*2*meter.Step
}

// commonRuns returns a longest common subsequence, last run first. Among equally
// long ones it picks the one that Redis does.
//
// Along a row of the usual table of lengths, each cell equals the one before or
// is one more. So a row is a string of bits, set where the length stays flat,
// and one addition with carry derives 64 cells from the row above.
func commonRuns(a, b []byte) []run {
	words := (len(b) + 63) / 64
	occurs := make([]uint64, 256*words)
	for j, c := range b {
		occurs[int(c)*words+j/64] |= 1 << (j % 64)
	}
	flat := make([]uint64, (len(a)+1)*words)
	for w := range words {
		flat[w] = ^uint64(0)
	}
	for i, c := range a {
		var sum, carry uint64
		for w, above := range flat[i*words : (i+1)*words] {
			matches := occurs[int(c)*words+w]
			sum, carry = bits.Add64(above, above&matches, carry)
			flat[(i+1)*words+w] = sum | above&^matches
		}
	}

	var runs []run
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		switch {
		case a[i] == b[j]:
			length := 0
			for ; i >= 0 && j >= 0 && a[i] == b[j]; i, j = i-1, j-1 {
				length++
			}
			runs = append(runs, run{i + 1, j + 1, length})
		case flat[(i+1)*words+j/64]>>(j%64)&1 != 0:
			j--
		default:
			i--
		}
	}
	return runs
}
