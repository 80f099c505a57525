// Package verify compares two servers that speak the Redis protocol, key by key.
//
// It scans each, and fetches every value from both with DUMP. Two servers may store one value in
// different ways, so it compares what the payloads mean (fingerprint.go). It holds one batch of
// keys at a time, and changes nothing.
package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/keyspace"
)

const (
	// scanKeys is the size of a batch.
	scanKeys = 1000
	// maxSuspects is how many keys that differ are gathered before they get a second look.
	maxSuspects = 10_000
	// looks is how often they do.
	looks = 3
	// maxNamed bounds the keys that are reported by name.
	maxNamed = 20
	// horizon is how far ahead a deadline must be to count. The sides are not read at the same
	// moment, and their clocks differ, so what is about to die may be gone from only one.
	horizon = 2 * time.Second
)

// Side is one of the two servers.
type Side struct {
	// Name is how messages call it.
	Name   string
	Server *redis.Options
}

// Key names a key in any database.
type Key struct {
	DB   int
	Name string
}

// Options describe a comparison.
type Options struct {
	Sides [2]Side
	// SkipModules expects the second side to lack the first one's JSON documents and Bloom filters.
	SkipModules bool
	// Report gets a line of progress about once a second, and one for each of the first differences.
	Report func(format string, args ...any)
	// Meanwhile, if set, is called with each line of progress. Its error ends the comparison.
	Meanwhile func() error
	// Mend, if set, is called with keys that differ, before they get another look. It is called with
	// none if the functions differ.
	Mend func(keys []Key) error
	// Restless, if set, picks out the keys that change by themselves, and so may differ after Mend.
	Restless func(Key) bool
}

// Result is the outcome of a comparison that has run to its end.
type Result struct {
	// Keys counts those of either side. Differing counts those that differ, and Mended those that did at first.
	Keys, Differing, Mended int64
	Libraries               int
	FunctionsDiffer         bool
}

func counted(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return humanize.Comma(n) + " " + many
}

// String describes a result that has no Err.
func (r Result) String() string {
	text := "verified " + counted(r.Keys, "key", "keys")
	if r.Libraries > 0 {
		text += " and " + counted(int64(r.Libraries), "function library", "function libraries")
	}
	if r.Mended > 0 {
		text += ", after copying " + humanize.Comma(r.Mended) + " again"
	}
	return text
}

// Err is nil if the sides are equal.
func (r Result) Err() error {
	var faults []string
	if r.Differing > 0 {
		faults = append(faults, humanize.Comma(r.Differing)+" of "+counted(r.Keys, "key", "keys"))
	}
	if r.FunctionsDiffer {
		faults = append(faults, "their functions")
	}
	if faults == nil {
		return nil
	}
	return fmt.Errorf("the two sides differ in %s", strings.Join(faults, ", and in "))
}

type comparison struct {
	Options
	Result
	ctx context.Context
	// db is the database being compared, through readers.
	db       int
	readers  [2]*reader
	suspects []difference
	named    int
	reported time.Time
}

type difference struct{ key, how string }

// Compare compares all databases, and the function libraries. Neither side should be taking writes.
func Compare(ctx context.Context, o Options) (Result, error) {
	c := &comparison{Options: o, ctx: ctx, reported: time.Now()}
	var all []int
	for _, side := range o.Sides {
		used, err := databases(ctx, side)
		if err != nil {
			return c.Result, err
		}
		all = append(all, used...)
	}
	slices.Sort(all)
	for _, db := range slices.Compact(all) {
		if err := c.database(db); err != nil {
			return c.Result, err
		}
	}
	return c.Result, nil
}

func (c *comparison) database(db int) (err error) {
	c.db = db
	for i, side := range c.Sides {
		c.readers[i], err = open(c.ctx, side, db)
		if err != nil {
			return err
		}
		defer c.readers[i].close()
	}
	if db == 0 {
		err = c.functions()
	}
	if err == nil {
		err = c.readers[0].scan(c.examine)
	}
	if err == nil {
		err = c.readers[1].scan(c.examineExtra)
	}
	if err == nil {
		err = c.lookAgain()
	}
	return err
}

// examineExtra is for keys of the second side. Those that the first has too have been examined.
func (c *comparison) examineExtra(keys []string) error {
	extra, err := c.readers[0].lacking(keys)
	if err != nil {
		return err
	}
	return c.examine(extra)
}

func (c *comparison) examine(keys []string) error {
	found, err := c.differences(keys)
	if err != nil {
		return err
	}
	c.Keys += int64(len(keys))
	c.suspects = append(c.suspects, found...)
	if time.Since(c.reported) >= time.Second {
		c.Report("verifying: %s so far", counted(c.Keys, "key", "keys"))
		if c.Meanwhile != nil {
			err = c.Meanwhile()
		}
		c.reported = time.Now()
	}
	if err == nil && len(c.suspects) >= maxSuspects {
		return c.lookAgain()
	}
	return err
}

func (c *comparison) differences(keys []string) (found []difference, err error) {
	until := time.Now().Add(horizon)
	var prints [2][]fingerprint
	var group errgroup.Group
	for i, r := range c.readers {
		group.Go(func() (err error) {
			prints[i], err = r.fingerprints(keys, until)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	exact := !c.readers[0].spansOnly && !c.readers[1].spansOnly
	for i, key := range keys {
		if t := prints[0][i].valueType; c.SkipModules && (t == keyspace.JSON || t == keyspace.Bloom) {
			prints[0][i] = fingerprint{}
		}
		if how := describe([2]fingerprint{prints[0][i], prints[1][i]}, c.Sides, exact); how != "" {
			found = append(found, difference{key, how})
		}
	}
	return found, nil
}

// lookAgain gives the suspects time, or has them mended, and counts those that still differ.
func (c *comparison) lookAgain() error {
	suspects := c.suspects
	c.suspects = nil
	if c.Mend != nil {
		for _, d := range suspects {
			if !c.restless(d) {
				c.Mended++
				c.name("copying again key %.80q in database %d: %s", d)
			}
		}
	}
	for look := 0; look < looks && len(suspects) > 0; look++ {
		names, keys := make([]string, len(suspects)), make([]Key, len(suspects))
		for i, d := range suspects {
			names[i], keys[i] = d.key, Key{c.db, d.key}
		}
		err := c.mend(keys)
		if err == nil {
			suspects, err = c.differences(names)
		}
		if err != nil {
			return err
		}
		suspects = slices.DeleteFunc(suspects, c.restless)
	}
	for _, d := range suspects {
		c.Differing++
		c.name("key %.80q in database %d differs: %s", d)
	}
	return nil
}

func (c *comparison) restless(d difference) bool {
	return c.Restless != nil && c.Restless(Key{c.db, d.key})
}

func (c *comparison) mend(keys []Key) error {
	if c.Mend != nil {
		return c.Mend(keys)
	}
	time.Sleep(50 * time.Millisecond)
	return nil
}

func (c *comparison) name(format string, d difference) {
	c.named++
	if c.named <= maxNamed {
		c.Report(format, d.key, c.db, d.how)
	}
}

func (c *comparison) functions() error {
	for look := 0; ; look++ {
		var sources [2][]string
		for i, r := range c.readers {
			var err error
			sources[i], err = r.libraries()
			if err != nil {
				return err
			}
		}
		c.Libraries, c.FunctionsDiffer = len(sources[0]), !slices.Equal(sources[0], sources[1])
		if !c.FunctionsDiffer || look > 0 {
			return nil
		}
		if err := c.mend(nil); err != nil {
			return err
		}
	}
}
