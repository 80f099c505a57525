package geo

import (
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// syntax is how a search command gives its shape.
type syntax uint8

const (
	aroundPoint  syntax = iota // GEORADIUS
	aroundMember               // GEORADIUSBYMEMBER
	byOptions                  // GEOSEARCH
)

// query is a search of one set, parsed.
type query struct {
	shape
	syntax syntax
	// writes is set for the commands that can store what they find.
	writes bool
	set    zset.Set

	fromMember, fromPoint, circle bool
	withDist, withHash, withCoord bool
	// order is 1 for nearest first, -1 for farthest first, or 0.
	order int
	// count of zero is no limit. With firstFound, the search stops on reaching it.
	count      int
	firstFound bool

	stores, storeDist bool
	target            []byte
}

// findTarget returns the position of GEORADIUS's last STORE or STOREDIST key.
func findTarget(args [][]byte) (positions []int) {
	for i := 5; i < len(args)-1; i++ {
		if resp.Is(args[i], "store") || resp.Is(args[i], "storedist") {
			i++
			positions = append(positions[:0], i)
		}
	}
	return positions
}

// parse reads the arguments that follow the set's key.
func (q *query) parse(name []byte, args [][]byte) (err error) {
	switch q.syntax {
	case aroundPoint:
		q.center, err = parsePoint(args)
		if err == nil {
			err = q.parseCircle(args[2:])
		}
		args = args[4:]
	case aroundMember:
		err = q.centerOn(args[0])
		if err == nil && q.set.Len() > 0 {
			err = q.parseCircle(args[1:])
		}
		args = args[3:]
	}
	for used := 0; err == nil && len(args) > 0; args = args[1+used:] {
		used, err = q.parseOption(args[0], args[1:])
	}
	if err != nil {
		return err
	}
	return q.check(name)
}

// centerOn accepts any member of a missing key, in which nothing will be found.
func (q *query) centerOn(member []byte) error {
	var found bool
	q.center, found = position(q.set, member)
	if !found && q.set.Len() > 0 {
		return resp.Error("ERR could not decode requested zset member")
	}
	return nil
}

// parseOption returns how many of the arguments after the word it has used.
func (q *query) parseOption(word []byte, args [][]byte) (used int, err error) {
	is := func(name string, operands int) bool {
		used = operands
		return resp.Is(word, name) && len(args) >= operands
	}
	switch modern := q.syntax == byOptions; {
	case is("withdist", 0):
		q.withDist = true
	case is("withhash", 0):
		q.withHash = true
	case is("withcoord", 0):
		q.withCoord = true
	case is("any", 0):
		q.firstFound = true
	case is("asc", 0):
		q.order = 1
	case is("desc", 0):
		q.order = -1
	case is("count", 1):
		var n int64
		n, err = resp.Int(args[0])
		if err == nil && n <= 0 {
			err = resp.Error("ERR COUNT must be > 0")
		}
		q.count = int(n)
	case !modern && q.writes && (is("store", 1) || is("storedist", 1)):
		q.stores, q.target, q.storeDist = true, args[0], resp.Is(word, "storedist")
	case modern && q.writes && is("storedist", 0):
		q.storeDist = true
	case modern && !q.fromPoint && is("frommember", 1):
		q.fromMember, err = true, q.centerOn(args[0])
	case modern && !q.fromMember && is("fromlonlat", 2):
		q.fromPoint = true
		q.center, err = parsePoint(args)
	case modern && !q.box && is("byradius", 2):
		q.circle, err = true, q.parseCircle(args)
	case modern && !q.circle && is("bybox", 3):
		err = q.parseBox(args)
	default:
		return 0, resp.ErrSyntax
	}
	return used, err
}

// details counts the WITH options.
func (q *query) details() (n int) {
	for _, with := range []bool{q.withDist, q.withHash, q.withCoord} {
		if with {
			n++
		}
	}
	return n
}

func (q *query) check(name []byte) error {
	const noDetails = " is not compatible with WITHDIST, WITHHASH and WITHCOORD options"
	switch modern := q.syntax == byOptions; {
	case q.stores && q.details() > 0 && modern:
		return resp.Error("ERR GEOSEARCHSTORE" + noDetails)
	case q.stores && q.details() > 0:
		return resp.Error("ERR STORE option in GEORADIUS" + noDetails)
	case modern && !q.fromMember && !q.fromPoint:
		return resp.Errorf("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for %s", name)
	case modern && !q.circle && !q.box:
		return resp.Errorf("ERR exactly one of BYRADIUS and BYBOX can be specified for %s", name)
	case q.firstFound && q.count == 0:
		return resp.Error("ERR the ANY argument requires COUNT argument")
	}
	return nil
}
