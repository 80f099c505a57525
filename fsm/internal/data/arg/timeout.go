package arg

import (
	"math"
	"math/big"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// TimeoutSeconds reads the timeout of a blocking pop, and returns it in
// milliseconds, rounded up. Zero waits for ever.
func TimeoutSeconds(m *meter.Meter, text []byte, now keyspace.Millis) (int64, error) {
	if whole, ok := resp.ParseInt(text); ok && whole >= 0 && whole <= math.MaxInt32 {
		return whole * 1000, nil
	}
	seconds, ok := ParseLongDouble(m, text)
	if !ok {
		return 0, resp.Error("ERR timeout is not a float or out of range")
	}
	ms, accuracy := new(big.Float).SetPrec(64).Mul(&seconds.f, big.NewFloat(1000)).Int64()
	switch {
	case ms < 0:
		return 0, resp.Error("ERR timeout is negative")
	case ms >= math.MaxInt64-int64(now):
		return 0, resp.Error("ERR timeout is out of range")
	case accuracy == big.Below:
		ms++
	}
	return ms, nil
}

// PopCount reads the count of LPOP, ZPOPMIN and their kin.
func PopCount(text []byte) (int, error) {
	return AtLeast(text, 0, "ERR value is out of range, must be positive")
}

// AtLeast reads an integer that has one complaint for every way to be wrong.
func AtLeast(text []byte, least int64, complaint resp.Error) (int, error) {
	n, ok := resp.ParseInt(text)
	if !ok || n < least {
		return 0, complaint
	}
	return int(n), nil
}

// MultiPop holds the arguments of LMPOP and ZMPOP.
type MultiPop struct {
	Keys [][]byte
	// Last is set for the right end, or the highest scores.
	Last  bool
	Count int
}

// ParseMultiPop reads the arguments from the number of keys on. The two words
// name the ends.
func ParseMultiPop(args [][]byte, first, last string) (p MultiPop, err error) {
	n, err := AtLeast(args[0], 1, "ERR numkeys should be greater than 0")
	if err != nil {
		return p, err
	}
	if n >= len(args)-1 {
		return p, resp.ErrSyntax
	}
	p.Keys, p.Count = args[1:1+n], 1
	p.Last, err = Either(args[1+n], first, last)
	if err != nil {
		return p, err
	}
	options := args[2+n:]
	if len(options) >= 2 && resp.Is(options[0], "count") {
		p.Count, err = AtLeast(options[1], 1, "ERR count should be greater than 0")
		options = options[2:]
	}
	if err == nil && len(options) > 0 {
		err = resp.ErrSyntax
	}
	return p, err
}

// Either reads one of two words, and reports whether it is the second.
func Either(text []byte, first, second string) (bool, error) {
	if resp.Is(text, first) {
		return false, nil
	}
	if resp.Is(text, second) {
		return true, nil
	}
	return false, resp.ErrSyntax
}
