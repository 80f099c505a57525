package importer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace"
)

const readBufferBytes = 64 << 10

// Check reads a whole file and counts what an import would write now.
func Check(ctx context.Context, path string, o Options) (*Summary, error) {
	c, err := check(ctx, path, &o)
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
}

func (c *checker) Piece(key *rdb.Key, piece *rdb.Value, first bool) error {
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

func check(ctx context.Context, path string, o *Options) (*checker, error) {
	c := &checker{census: census{now: clock(0)}, partlyRead: map[keyName]bool{}}
	var visitor rdb.Visitor = c
	if o.SkipUnreadable {
		visitor = &skippingChecker{checker: c, options: o}
	}
	header, err := readFile(ctx, path, visitor, o, "checking")
	if fault := new(rdb.FormatError); errors.As(err, &fault) && fault.Skippable {
		err = fmt.Errorf("%w; --skip-unreadable would leave it out", err)
	}
	c.Version = header.Version
	return c, err
}

func clock(ahead time.Duration) func() keyspace.Millis {
	return func() keyspace.Millis { return keyspace.Millis(time.Now().Add(ahead).UnixMilli()) }
}

func readFile(ctx context.Context, path string, visitor rdb.Visitor, o *Options, doing string) (rdb.Header, error) {
	info, err := os.Stat(path)
	if err != nil {
		return rdb.Header{}, err
	}
	if !info.Mode().IsRegular() {
		return rdb.Header{}, fmt.Errorf("%s is not a regular file: it has to be read twice, first to check it", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return rdb.Header{}, err
	}
	defer func() { _ = file.Close() }() // it was only read
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()

	m := &meter{Reader: file, total: info.Size()}
	defer every(time.Second, func() { o.report("%s: %v", doing, m) })()
	header, err := rdb.ReadFile(bufio.NewReaderSize(m, readBufferBytes), visitor)
	switch {
	case err != nil && ctx.Err() != nil:
		err = errors.New("interrupted")
	case errors.As(err, new(*rdb.FormatError)):
		err = fmt.Errorf("%s: %w", path, err)
	}
	return header, err
}

// File checks an RDB file and then loads it. Its keys replace those of the
// same names, and other keys stay.
func File(ctx context.Context, path string, o Options) (*Summary, error) {
	t, err := connect(ctx, &o)
	if err != nil {
		return nil, err
	}
	defer t.close()
	checked, err := check(ctx, path, &o)
	if err == nil {
		err = t.fits(checked)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; nothing was written", err)
	}
	if _, err := t.begin("file " + t.token); err != nil {
		return nil, err
	}
	// It is the cluster's clock that decides which keys are dead.
	now, err := t.clients[t.current].Time(ctx).Result()
	if err != nil {
		return nil, fmt.Errorf("ask the cluster's time: %w", err)
	}
	l := &loader{target: t, census: census{Summary: Summary{Version: checked.Version}, now: clock(time.Until(now))}}
	var visitor rdb.Visitor = l
	if o.SkipUnreadable {
		visitor = skippingLoader{l, checked.partlyRead}
	}
	_, err = readFile(ctx, path, visitor, &o, "loading")
	if err == nil {
		err = t.commit(positionLoading)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; the file is partly loaded, and importing it again is safe", err)
	}
	return &l.Summary, t.end()
}

func (t *target) fits(c *checker) error {
	// Room for the rest of a step, with the protocol's framing.
	const margin = 3 * stepBytes
	text, err := t.setting("proto-max-bulk-len")
	if err != nil {
		return fmt.Errorf("ask the cluster's proto-max-bulk-len: %w", err)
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
