package hll

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
)

func pfdebug(c *engine.Call) error {
	verb, key := c.Args[1], c.Args[2]
	if resp.Is(verb, "simd") {
		if !resp.Is(key, "on") && !resp.Is(key, "off") {
			return resp.Error("ERR Argument must be ON or OFF")
		}
		c.Out.Status("disabled")
		return nil
	}
	ed, found, err := edit(c, key)
	switch {
	case err != nil:
		return err
	case !found:
		return resp.Error("ERR The specified key does not exist")
	case resp.Is(verb, "encoding") && ed.header.dense():
		c.Out.Status("dense")
	case resp.Is(verb, "encoding"):
		c.Out.Status("sparse")
	case resp.Is(verb, "decode") && ed.header.dense():
		return resp.Error("ERR HLL encoding is not sparse")
	case resp.Is(verb, "decode"):
		c.Meter().ChargeEach(len(ed.sparse.value), 2*meter.Float)
		c.Out.Bulk(describeRuns(ed.sparse.value[headerLen:]))
	case resp.Is(verb, "todense"):
		c.Out.Flag(!ed.header.dense())
		return storeDense(c, key, &ed)
	case resp.Is(verb, "getreg"):
		var r registers
		if err := r.merge(ed.header, ed.entry); err != nil {
			return err
		}
		c.Meter().ChargeEach(numRegisters, 2*meter.Step)
		c.Out.Array(numRegisters)
		for _, rank := range &r {
			c.Out.Int(int(rank))
		}
		return storeDense(c, key, &ed)
	default:
		return resp.Errorf("ERR Unknown PFDEBUG subcommand '%s'", arg.Shown(verb))
	}
	return nil
}

// storeDense changes the form alone, so a cached count stays valid.
func storeDense(c *engine.Call, key []byte, ed *editor) error {
	if ed.header.dense() {
		return nil
	}
	err := ed.makeDense()
	if err == nil {
		c.Store(key, ed.entry)
		// An event of no class is not published, as in Redis, but a change feed must see the new bytes.
		c.Notify(0, "pfadd", key)
	}
	return err
}

func describeRuns(body []byte) []byte {
	var text []byte
	for r, size := readRun(body); size > 0; r, size = readRun(body) {
		body = body[size:]
		switch {
		case r.rank > 0:
			text = fmt.Appendf(text, "v:%d,%d ", r.rank, r.length)
		case size == 1:
			text = fmt.Appendf(text, "z:%d ", r.length)
		default:
			text = fmt.Appendf(text, "Z:%d ", r.length)
		}
	}
	return bytes.TrimSuffix(text, []byte(" "))
}

// pfselftest feeds a value through both forms. At each power of ten it must
// hold the right registers, and count to within six standard errors.
func pfselftest(c *engine.Call) error {
	const elements, sparseBytes, tolerance = 100_000, 3000, 6 * 1.04 / (1 << (indexBits / 2))
	ed, err := newEditor(emptyValue(c.Meter()), sparseBytes)
	if err != nil {
		return err
	}
	var want registers
	var element []byte
	for n, checkpoint := int64(1), int64(1); n <= elements; n++ {
		element = strconv.AppendInt(element[:0], n, 10)
		index, rank := locate(element)
		want[index] = max(want[index], rank)
		if _, err := ed.raise(index, rank); err != nil {
			return err
		}
		if n < checkpoint {
			continue
		}
		checkpoint *= 10
		var got registers
		if e, err := ed.finish(); err != nil || got.merge(ed.header, e) != nil || got != want {
			return resp.Errorf("TESTFAILED wrong registers after %d elements", n)
		}
		if count := got.estimate(); math.Abs(float64(count-n)) > math.Ceil(tolerance*float64(n)) {
			return resp.Errorf("TESTFAILED counted %d elements as %d", n, count)
		}
	}
	c.Out.OK()
	return nil
}
