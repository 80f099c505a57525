package arg

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/glob"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// Cursor reads the cursor of a command of the SCAN family.
func Cursor(text []byte) (uint64, error) {
	// Like C's strtoull, Redis lets spaces and a sign come first.
	digits, negative := strings.CutPrefix(strings.TrimLeft(string(text), " \t\n\v\f\r"), "-")
	cursor, err := strconv.ParseUint(strings.TrimPrefix(digits, "+"), 10, 64)
	if err != nil || negative && cursor != 0 {
		return 0, resp.Error("ERR invalid cursor")
	}
	return cursor, nil
}

// Scan holds the options of a command of the SCAN family.
type Scan struct {
	Count   int
	Pattern Pattern
	// Type is SCAN's filter, or nil.
	Type []byte
	// NoValues is HSCAN's.
	NoValues bool
}

// ParseScan reads what follows the cursor, for a scan over a value of the given
// type, or over the keys for keyspace.None.
func ParseScan(m *meter.Meter, options [][]byte, over keyspace.Type) (Scan, error) {
	s := Scan{Count: 10}
	for i := 0; i < len(options); i++ {
		switch option, more := options[i], i+1 < len(options); {
		case more && resp.Is(option, "count"):
			i++
			n, err := resp.Int(options[i])
			if err != nil {
				return s, err
			}
			if n < 1 {
				return s, resp.ErrSyntax
			}
			s.Count = int(n)
		case more && resp.Is(option, "match"):
			i++
			s.Pattern = NewPattern(m, options[i])
		case more && resp.Is(option, "type") && over == keyspace.None:
			i++
			s.Type = append([]byte{}, options[i]...)
		case resp.Is(option, "novalues"):
			if over != keyspace.Hash {
				return s, resp.Error("ERR NOVALUES option can only be used in HSCAN")
			}
			s.NoValues = true
		default:
			return s, resp.ErrSyntax
		}
	}
	return s, nil
}

// ScanReply puts the head of a scan's reply before the n elements that were
// written from the position on.
func ScanReply(out *resp.Writer, pos int, cursor uint64, n int) {
	out.Insert(pos, func() {
		out.Array(2)
		out.BulkString(strconv.FormatUint(cursor, 10))
		out.Array(n)
	})
}

// What one command may spend on matching, in comparisons of a byte: a fixed
// sum, and so much for each byte of the names that it visits.
const (
	patternCredit  = 1 << 27
	patternPerByte = 256
)

// Pattern is a glob pattern with a budget for one command. A long pattern tried
// on long names takes the product of their lengths, so each match is charged its
// worst case beforehand. The charge depends on content alone, so a script fails
// alike on every node. The zero Pattern matches everything.
type Pattern struct {
	text   []byte
	filter bool
	// retried is the length from the first star on, which may be tried at each
	// position of a name.
	retried int
	spent   int
	meter   *meter.Meter
}

// NewPattern returns a pattern that points into text.
func NewPattern(m *meter.Meter, text []byte) Pattern {
	p := Pattern{text: text, filter: string(text) != "*", meter: m}
	if star := bytes.IndexByte(text, '*'); star >= 0 {
		p.retried = len(text) - star
	}
	return p
}

// Match reports whether the name matches. Once the budget is spent none does,
// so the caller must check Err at the end.
func (p *Pattern) Match(name []byte) bool {
	if !p.filter {
		return true
	}
	if p.spent <= patternCredit {
		p.spent += len(p.text) - p.retried + (p.retried-patternPerByte)*(len(name)+1)
	}
	if p.spent > patternCredit {
		return false
	}
	matched, steps := glob.MatchWithin(p.text, name, int(min(p.meter.Spare()/meter.Step, math.MaxInt)))
	p.meter.ChargeEach(steps, meter.Step) // stops the command if the match gave up
	return matched
}

// Err is the command's reply if the budget ran out.
func (p *Pattern) Err() error {
	if p.spent > patternCredit {
		return resp.Error("ERR the pattern is too long to match against this much data; keep it within 256 bytes")
	}
	return nil
}
