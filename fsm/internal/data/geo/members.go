package geo

import (
	"github.com/mayfly/mayfly/fsm/internal/data/zsets"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/zset"
)

// addOptions are GEOADD's NX, XX and CH.
type addOptions struct{ onlyNew, onlyOld, countChanged bool }

func parseAddOptions(args [][]byte) (o addOptions, triples [][]byte, err error) {
	for ; len(args) > 0; args = args[1:] {
		switch {
		case resp.Is(args[0], "nx"):
			o.onlyNew = true
		case resp.Is(args[0], "xx"):
			o.onlyOld = true
		case resp.Is(args[0], "ch"):
			o.countChanged = true
		case len(args)%3 != 0 || o.onlyNew && o.onlyOld:
			return o, nil, resp.ErrSyntax
		default:
			return o, args, nil
		}
	}
	return o, nil, resp.ErrSyntax
}

func geoadd(c *engine.Call) error {
	o, triples, err := parseAddOptions(c.Args[2:])
	if err != nil {
		return err
	}
	scores := make([]float64, len(triples)/3)
	for i := range scores {
		chargeNumbers(c, triples[3*i:3*i+2])
		p, err := parsePoint(triples[3*i:])
		if err != nil {
			return err
		}
		scores[i] = p.score()
	}
	key := c.Args[1]
	e, found, err := c.Edit(key, keyspace.ZSet)
	if err != nil || !found && o.onlyOld {
		c.Out.Int(0)
		return err
	}
	ed := zset.Edit(e, zsets.Options(c))
	defer ed.Close()
	ed.Expect(len(scores), 0)
	var changes [zset.Added + 1]int
	for i, score := range scores {
		member := triples[3*i+2]
		if o.onlyNew || o.onlyOld {
			if _, old := ed.Score(member); old != o.onlyOld {
				continue
			}
		}
		changes[ed.Put(member, score)]++
	}
	changed := changes[zset.Added] + changes[zset.Updated]
	if changed > 0 {
		c.Store(key, ed.Entry())
		c.Notify(setting.EventSortedSet, "zadd", key)
	} else if ed.Len() > 0 && len(scores) > c.Settings.ZSetPackedEntries {
		c.Database().Put(key, ed.Entry()) // only the form may have changed, as with ZADD
	}
	if o.countChanged {
		c.Out.Int(changed)
	} else {
		c.Out.Int(changes[zset.Added])
	}
	return nil
}

func position(set zset.Set, member []byte) (point, bool) {
	score, found := set.Score(member)
	return pointAt(score), found
}

// eachMember replies with an array that has an element for each member named.
func eachMember(c *engine.Call, missing func(), reply func(point)) error {
	set, err := zsets.View(c, c.Args[1])
	c.Out.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		c.Meter().Charge(distancePrice)
		if p, found := position(set, member); found {
			reply(p)
		} else {
			missing()
		}
	}
	return err
}

func geopos(c *engine.Call) error {
	return eachMember(c, c.Out.NullArray, func(p point) { replyPoint(c.Out, p) })
}

func geohash(c *engine.Call) error {
	return eachMember(c, c.Out.Null, func(p point) { c.Out.Bulk(p.geohash()) })
}

func geodist(c *engine.Call) (err error) {
	unit := 1.0
	if len(c.Args) > 5 {
		return resp.ErrSyntax
	}
	if len(c.Args) == 5 {
		unit, err = parseUnit(c.Args[4])
		if err != nil {
			return err
		}
	}
	set, err := zsets.View(c, c.Args[1])
	a, foundA := position(set, c.Args[2])
	b, foundB := position(set, c.Args[3])
	if foundA && foundB {
		replyDistance(c.Out, distance(a, b)/unit)
	} else {
		c.Out.Null()
	}
	return err
}
