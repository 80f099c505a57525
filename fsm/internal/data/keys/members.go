package keys

import (
	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/keyspace"
)

// BeginScan reads the key, the cursor and the options of HSCAN, SSCAN or ZSCAN.
func BeginScan(c *engine.Call, t keyspace.Type) (e keyspace.Entry, cursor uint64, options arg.Scan, err error) {
	cursor, err = arg.Cursor(c.Args[2])
	if err != nil {
		return e, 0, options, err
	}
	e, found, err := c.Typed(c.Args[1], t)
	if found { // Redis does not look at the options otherwise
		options, err = arg.ParseScan(c.Meter(), c.Args[3:], t)
	}
	return e, cursor, options, err
}
