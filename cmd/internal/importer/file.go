package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace"
)

// Check reads a whole file and counts what an import would write now.
func Check(ctx context.Context, paths []string, o Options) (*Summary, error) {
	in, err := openInputs(ctx, paths)
	if err != nil {
		return nil, err
	}
	defer in.close()
	c, err := check(ctx, in, &o)
	if err == nil && c.Dead > 0 && c.mayHaveTimers() {
		_, err = in.read(ctx, c.countDue(), &o, "counting timers")
	}
	return &c.Summary, err
}

// checker also finds the largest piece, which must fit in a command.
type checker struct {
	census
	largest    int
	largestKey string
	highestDB  int
	// partlyRead holds the keys that had pieces and were then skipped.
	partlyRead map[keyName]bool

	config      config
	timers      rdb.Timers
	hasChannels bool
}

func (c *checker) Piece(key *rdb.Key, piece *rdb.Value, first bool) error {
	c.hasChannels = c.hasChannels || key.Channel != nil
	if err := c.census.Piece(key, piece, first); err != nil || c.dead {
		return err
	}
	c.highestDB = max(c.highestDB, key.DB)
	const framing = 10
	size := len(key.Name)
	for e := range piece.Elements {
		size += len(e.Data) + len(e.Value) + 2*framing
		for _, p := range e.Pairs {
			size += len(p) + framing
		}
	}
	if size > c.largest {
		c.largest, c.largestKey = size, string(key.Name)
	}
	return nil
}

func check(ctx context.Context, in *input, o *Options) (*checker, error) {
	now := clock(0)()
	c := &checker{
		census: census{now: func() keyspace.Millis { return now }}, partlyRead: map[keyName]bool{},
		config: config{users: map[string][]string{}, settings: map[string]string{}},
	}
	var visitor rdb.Visitor = c
	if o.SkipUnreadable {
		visitor = &skippingChecker{checker: c, options: o}
	}
	header, err := in.read(ctx, visitor, o, "checking")
	if fault := new(rdb.FormatError); errors.As(err, &fault) && fault.Skippable {
		err = fmt.Errorf("%w; --skip-unreadable would leave it out", err)
	}
	if err == nil {
		err = cmp.Or(checkPart(header.Part, o), c.config.check(o))
	}
	c.Version = header.Version
	return c, err
}

func clock(ahead time.Duration) func() keyspace.Millis {
	return func() keyspace.Millis { return keyspace.Millis(time.Now().Add(ahead).UnixMilli()) }
}

// File checks an RDB file, or the parts of one, and then loads it. Its keys replace those of the
// same names, and other keys stay unless o.Replace is set.
func File(ctx context.Context, paths []string, o Options) (*Summary, error) {
	t, err := connect(ctx, &o)
	if err != nil {
		return nil, err
	}
	defer t.close()
	in, err := openInputs(ctx, paths)
	if err != nil {
		return nil, err
	}
	defer in.close()
	checked, err := check(ctx, in, &o)
	if err == nil {
		err = t.fits(checked)
	}
	if err == nil {
		err = t.requireStill()
	}
	if err != nil {
		return nil, fmt.Errorf("%w; nothing was written", err)
	}
	summary, err := t.restore(in, checked)
	if err != nil {
		return nil, err
	}
	if o.Users {
		if err := t.restoreUsers(checked.config.users); err != nil {
			return nil, fmt.Errorf("the data is loaded, and the users only in part: %w", err)
		}
		summary.Users = checked.Users
	}
	checked.config.reportLeftOut(&o)
	return summary, nil
}

// restore does all but the users.
func (t *target) restore(in *input, checked *checker) (*Summary, error) {
	name := "file " + t.token
	if t.Replace {
		name = replacingName
	}
	positions, err := t.begin(name)
	if err != nil {
		return nil, err
	}
	// It is the cluster's clock that decides which keys are dead.
	now, err := t.main().client().Time(t.ctx).Result()
	if err != nil {
		return nil, fmt.Errorf("ask the cluster's time: %w", err)
	}
	l := &loader{target: t, census: census{now: clock(time.Until(now))}}
	l.Version, l.Unreadable = checked.Version, checked.Unreadable
	// The settings come first, since they say how much the cluster may hold, and in which form.
	if t.Settings {
		if err := t.restoreSettings(checked.config.settings); err != nil {
			return nil, fmt.Errorf("restore the settings: %w; no key was written", err)
		}
		l.Settings = checked.Settings
	}
	if t.Replace {
		if err := t.empty(common(positions)); err != nil {
			return nil, err
		}
	}
	if checked.mayHaveTimers() {
		err = l.loadWithTimers(in, checked)
	} else {
		_, err = in.read(t.ctx, pass{checked, l.Piece, l.Function, l.Feed}, t.Options, "loading")
	}
	if err == nil {
		err = t.commit(positionLoading)
	}
	if err != nil {
		return nil, t.partlyLoaded(err)
	}
	return &l.Summary, t.end()
}

func (t *target) partlyLoaded(cause error) error {
	err := fmt.Errorf("%w; the file is partly loaded, and importing it again is safe", cause)
	if t.Replace {
		err = fmt.Errorf("%w; until then, or 'mayfly import --abort', the cluster takes no other write", err)
	}
	return err
}

func (t *target) fits(c *checker) error {
	// Room for the rest of a step, with the protocol's framing.
	const margin = 3 * stepBytes
	text, err := t.setting("proto-max-bulk-len")
	if err != nil {
		return fmt.Errorf("ask the cluster's proto-max-bulk-len: %w", err)
	}
	if restored, given := c.config.settings["proto-max-bulk-len"]; given && t.Settings {
		text = restored
	}
	if limit, err := strconv.Atoi(text); err == nil && c.largest+margin > limit {
		return fmt.Errorf("key %.80q has an element too large for one command: raise proto-max-bulk-len from %d to %d",
			c.largestKey, limit, c.largest+margin)
	}
	text, err = t.setting("databases")
	if err != nil {
		return fmt.Errorf("ask the cluster's number of databases: %w", err)
	}
	if databases, err := strconv.Atoi(text); err == nil && c.highestDB >= databases {
		return fmt.Errorf("database %d is in use, and the cluster has only 0 to %d: start it with --databases %d",
			c.highestDB, databases-1, c.highestDB+1)
	}
	return nil
}
