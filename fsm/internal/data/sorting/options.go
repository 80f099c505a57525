package sorting

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
)

type options struct {
	descending, alpha bool
	// unsorted is set by a BY pattern that has no star.
	unsorted      bool
	offset, count int64
	by            *pattern
	gets          []pattern
	store         bool
	destination   []byte
}

// findDestination returns the position of the key after the last STORE.
func findDestination(args [][]byte) (positions []int) {
	for i := 2; i+1 < len(args); i++ {
		switch {
		case resp.Is(args[i], "limit"):
			i += 2
		case resp.Is(args[i], "by"), resp.Is(args[i], "get"):
			i++
		case resp.Is(args[i], "store"):
			i++
			positions = append(positions[:0], i)
		}
	}
	return positions
}

func parseOptions(c *engine.Call) (o options, err error) {
	o.count = -1
	for args := c.Args[2:]; len(args) > 0 && err == nil; args = args[1:] {
		switch option := args[0]; {
		case resp.Is(option, "asc"), resp.Is(option, "desc"):
			o.descending = resp.Is(option, "desc")
		case resp.Is(option, "alpha"):
			o.alpha = true
		case resp.Is(option, "limit") && len(args) > 2:
			o.offset, err = resp.Int(args[1])
			if err == nil {
				o.count, err = resp.Int(args[2])
			}
			args = args[2:]
		case resp.Is(option, "store") && len(args) > 1 && c.Spec.Is(command.Write):
			o.store, o.destination, args = true, args[1], args[1:]
		case resp.Is(option, "by") && len(args) > 1:
			by := parsePattern(args[1])
			o.by, args = &by, args[1:]
			if by.starred {
				err = permit(c, "BY")
			} else {
				o.unsorted = true
			}
		case resp.Is(option, "get") && len(args) > 1:
			o.gets, args = append(o.gets, parsePattern(args[1])), args[1:]
			err = permit(c, "GET")
		default:
			err = resp.ErrSyntax
		}
	}
	return o, err
}

// keyAccess is the section that knows the users.
type keyAccess interface{ AllKeys(user string) bool }

// permit refuses a pattern to a user who may not read every key, since it could name any.
func permit(c *engine.Call, option string) error {
	if users := engine.SectionOf[keyAccess](c.State); users != nil && !users.AllKeys(c.User) {
		return resp.Errorf("ERR %s option of SORT denied due to insufficient ACL permissions.", option)
	}
	return nil
}

// window resolves LIMIT over n elements to a half-open interval.
func (o *options) window(n int) (from, to int) {
	from = int(min(max(o.offset, 0), int64(n)))
	if o.count < 0 {
		return from, n
	}
	return from, from + int(min(o.count, int64(n-from)))
}
