package strs

import (
	"bytes"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// digestLen is the number of hexadecimal digits in a digest.
const digestLen = 16

// comparisonNamed returns the comparison that an option of SET or DELEX names, or zero.
func comparisonNamed(word []byte) option {
	switch {
	case resp.Is(word, "ifeq"):
		return ifEqual
	case resp.Is(word, "ifne"):
		return ifNotEqual
	case resp.Is(word, "ifdeq"):
		return ifDigestEqual
	case resp.Is(word, "ifdne"):
		return ifDigestNotEqual
	}
	return 0
}

// holds reports whether a comparison is true of a string that exists.
func holds(comparison option, e keyspace.Entry, operand []byte) (bool, error) {
	if comparison&(ifEqual|ifNotEqual) != 0 {
		return equal(e, operand) == (comparison == ifEqual), nil
	}
	if len(operand) != digestLen {
		return false, resp.Error("ERR must be exactly 16 hexadecimal characters")
	}
	return bytes.EqualFold(digestOf(e), operand) == (comparison == ifDigestEqual), nil
}

// digestOf returns the string's 64-bit XXH3, which clients can also compute for themselves.
func digestOf(e keyspace.Entry) []byte {
	e.Meter.Charge(2 * meter.Allocation)
	var hasher xxh3.Hasher
	Chunks(e, 0, Len(e), func(p []byte) bool {
		_, _ = hasher.Write(p) // it never fails
		return true
	})
	return fmt.Appendf(nil, "%016x", hasher.Sum64())
}

func digest(c *engine.Call) error {
	e, found, err := c.Typed(c.Args[1], keyspace.String)
	if found {
		c.Out.Bulk(digestOf(e))
	} else {
		c.Out.Null()
	}
	return err
}

func delex(c *engine.Call) error {
	if len(c.Args) == 2 {
		_, found := c.Peek(c.Args[1])
		deleteIf(c, found)
		return nil
	}
	if len(c.Args) != 4 {
		return c.Spec.ArityError()
	}
	comparison := comparisonNamed(c.Args[2])
	if comparison == ifEqual || comparison == ifNotEqual {
		return compareAndDelete(c, comparison, c.Args[3])
	}
	if c.AtLevelOne() {
		return errNewConditionAtLevelOne
	}
	switch e, found := c.Peek(c.Args[1]); {
	case !found:
		c.Out.Int(0)
		return nil
	case e.Type != keyspace.String:
		return resp.Error("ERR Key should be of string type if conditions are specified")
	case comparison == 0:
		return resp.Error("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
	}
	return compareAndDelete(c, comparison, c.Args[3])
}

func delifeq(c *engine.Call) error { return compareAndDelete(c, ifEqual, c.Args[2]) }

func compareAndDelete(c *engine.Call, comparison option, operand []byte) error {
	e, met, err := c.Typed(c.Args[1], keyspace.String)
	if met {
		met, err = holds(comparison, e, operand)
	}
	deleteIf(c, met)
	return err
}

func deleteIf(c *engine.Call, condition bool) {
	if condition {
		c.Delete(c.Args[1])
	}
	c.Out.Flag(condition)
}
