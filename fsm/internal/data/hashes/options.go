package hashes

import (
	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
)

// lastDeadline is the latest that Redis lets a field live, in the year 4199.
const lastDeadline = 1<<46 - 1

// Redis has two ways to refuse the number after FIELDS.
const (
	errFieldCount resp.Error = "ERR Number of fields must be a positive integer"
	errNumFields  resp.Error = "ERR Parameter `numFields` should be greater than 0"
)

// fieldList reads "FIELDS n name...". The caller ensures that something follows FIELDS.
func fieldList(args [][]byte, badCount resp.Error) ([][]byte, error) {
	if !resp.Is(args[0], "fields") {
		return nil, resp.Error("ERR Mandatory argument FIELDS is missing or not at the right position")
	}
	n, ok := resp.ParseInt(args[1])
	if !ok || n < 1 {
		return nil, badCount
	}
	if n != int64(len(args)-2) {
		return nil, resp.Error("ERR The `numfields` parameter must match the number of arguments")
	}
	return args[2:], nil
}

// moment reads when a field is to die. It may be in the past or zero, so it is not yet a Deadline.
func moment(c *engine.Call, unit arg.Unit, text []byte) (keyspace.Millis, error) {
	if n, ok := resp.ParseInt(text); ok && n < 0 {
		return 0, resp.Error("ERR invalid expire time, must be >= 0")
	}
	at, err := unit.Time(c, text)
	if at > lastDeadline {
		return 0, resp.Errorf("ERR invalid expire time in '%s' command", c.Spec.Name)
	}
	return at, err
}

// conditions holds the options of HEXPIRE, which compare a field's deadline with the one asked for.
var conditions = []struct {
	name  string
	holds func(old, next keyspace.Deadline) bool
}{
	{"nx", func(old, _ keyspace.Deadline) bool { return old == 0 }},
	{"xx", func(old, _ keyspace.Deadline) bool { return old != 0 }},
	{"gt", func(old, next keyspace.Deadline) bool { return old != 0 && next > old }},
	{"lt", func(old, next keyspace.Deadline) bool { return old == 0 || next < old }},
}

// setOptions are the arguments of HSETEX.
type setOptions struct {
	// onlyNew and onlyExisting are FNX and FXX.
	onlyNew, onlyExisting bool
	keepTTL, timed        bool
	at                    keyspace.Millis
	pairs                 [][]byte
}

func parseSetOptions(c *engine.Call) (o setOptions, err error) {
	const errTwoTimes resp.Error = "ERR Only one of EX, PX, EXAT, PXAT or KEEPTTL arguments can be specified"
	for args := c.Args[2:]; len(args) > 0; args = args[1:] {
		switch option, unit := args[0], arg.UnitNamed(args[0]); {
		case resp.Is(option, "fields"):
			if len(args) < 4 {
				return o, c.Spec.ArityError()
			}
			n, ok := resp.ParseInt(args[1])
			if !ok || n < 1 {
				return o, resp.Error("ERR invalid number of fields")
			}
			o.pairs = args[2:]
			if len(o.pairs)%2 != 0 || int64(len(o.pairs)/2) != n {
				return o, c.Spec.ArityError()
			}
			return o, nil
		case unit != 0 || resp.Is(option, "keepttl"):
			if o.timed || o.keepTTL {
				return o, errTwoTimes
			}
			o.timed, o.keepTTL = unit != 0, unit == 0
			if o.keepTTL {
				continue
			}
			args = args[1:]
			if len(args) == 0 {
				return o, resp.Error("ERR missing expire time")
			}
			o.at, err = moment(c, unit, args[0])
			if err != nil {
				return o, err
			}
		case resp.Is(option, "fnx") || resp.Is(option, "fxx"):
			if o.onlyNew || o.onlyExisting {
				return o, resp.Error("ERR Only one of FXX or FNX arguments can be specified")
			}
			o.onlyNew, o.onlyExisting = resp.Is(option, "fnx"), resp.Is(option, "fxx")
		default:
			return o, arg.Unknown("ERR unknown argument:", option)
		}
	}
	return o, c.Spec.ArityError()
}
