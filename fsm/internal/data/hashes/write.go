package hashes

import (
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/hash"
)

func hset(c *engine.Call) error {
	added, err := setPairs(c)
	c.Out.Int(added)
	return err
}

func hmset(c *engine.Call) error {
	_, err := setPairs(c)
	c.Out.OK()
	return err
}

func setPairs(c *engine.Call) (added int, err error) {
	if len(c.Args)%2 != 0 {
		return 0, c.Spec.ArityError()
	}
	h, err := edit(c)
	if err != nil {
		return 0, err
	}
	defer h.Release()
	for i := 2; i < len(c.Args); i += 2 {
		if h.Set(hash.Field{Name: c.Args[i], Value: c.Args[i+1]}) {
			added++
		}
	}
	save(c, c.Args[1], h, "hset")
	return added, nil
}

func hsetnx(c *engine.Call) error {
	h, err := edit(c)
	if err != nil {
		return err
	}
	defer h.Release()
	_, taken := h.Get(c.Args[2])
	if !taken {
		h.Set(hash.Field{Name: c.Args[2], Value: c.Args[3]})
		save(c, c.Args[1], h, "hset")
	}
	c.Out.Flag(!taken)
	return nil
}

func hincrby(c *engine.Call) error {
	delta, err := resp.Int(c.Args[3])
	if err != nil {
		return err
	}
	return update(c, func(old []byte) ([]byte, error) {
		n, ok := resp.ParseInt(old)
		if !ok {
			return nil, resp.Error("ERR hash value is not an integer")
		}
		sum, err := arg.AddInts(n, delta)
		c.Out.Int64(sum)
		return strconv.AppendInt(nil, sum, 10), err
	})
}

func hincrbyfloat(c *engine.Call) error {
	delta, ok := arg.ParseLongDouble(c.Meter(), c.Args[3])
	if !ok {
		return resp.ErrNotFloat
	}
	if delta.IsInf() {
		return resp.Error("ERR value is NaN or Infinity")
	}
	return update(c, func(old []byte) ([]byte, error) {
		value, ok := arg.ParseLongDouble(c.Meter(), old)
		if !ok {
			return nil, resp.Error("ERR hash value is not a float")
		}
		sum, err := value.Sum(c.Meter(), delta)
		c.Out.Bulk(sum)
		return sum, err
	})
}

var zero = []byte("0")

// update replaces the number in a field, which is 0 if it is missing, and keeps its deadline. The
// event has the command's name.
func update(c *engine.Call, next func(old []byte) ([]byte, error)) error {
	h, err := edit(c)
	if err != nil {
		return err
	}
	defer h.Release()
	f, found := h.Get(c.Args[2])
	if !found {
		f = hash.Field{Name: c.Args[2], Value: zero}
	}
	f.Value, err = next(f.Value)
	if err != nil {
		return err
	}
	h.Set(f)
	save(c, c.Args[1], h, c.Spec.Name)
	return nil
}

func hdel(c *engine.Call) error {
	h, err := edit(c)
	if err != nil {
		return err
	}
	defer h.Release()
	n := 0
	for _, name := range c.Args[2:] {
		if h.Delete(name) {
			n++
		}
	}
	if n > 0 {
		save(c, c.Args[1], h, "hdel")
	}
	c.Out.Int(n)
	return nil
}

func hgetdel(c *engine.Call) error {
	h, err := edit(c)
	if err != nil {
		return err
	}
	defer h.Release()
	names, err := fieldList(c.Args[2:], errFieldCount)
	if err != nil {
		return err
	}
	changeEach(c, h, names, "hdel", func(f hash.Field, found bool) bool {
		replyValue(c, f, found)
		return found && h.Delete(f.Name)
	})
	return nil
}

// changeEach replies with an array, of which change writes one element for each name. If it
// reports any change, the hash is saved with the event.
func changeEach(
	c *engine.Call, h *hash.Editor, names [][]byte, event string, change func(f hash.Field, found bool) bool,
) {
	c.Out.Array(len(names))
	changed := false
	for _, name := range names {
		changed = change(h.Get(name)) || changed
	}
	if changed {
		save(c, c.Args[1], h, event)
	}
}
