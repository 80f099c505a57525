package dump

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/data/hashes"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/hash"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// These are part of the log's meaning.
const (
	maxImports    = 64
	maxLabelBytes = 512
	keysPerSettle = 2048
	// positionFailed replaces the position of a step that stopped halfway.
	positionFailed = "failed"
)

// imports lists the unfinished imports, the one longest since begun first.
//
// It makes an importer's writes happen exactly once. A client that loses its
// connection cannot know whether a write landed, so the importer numbers its
// steps and sends one again until it is answered; a repeat only gets the first
// answer. The token shuts out a run that another has taken over from, and the
// position, which means something only to the importer, outlives them both.
type imports []progress

type progress struct {
	name, token, position string
	step                  int64
	// failure is the error that the latest step gave, if any.
	failure string
}

func (t *imports) Fork() engine.Section { return nil }

func (t *imports) Freeze() func(*keyspace.Encoder) {
	frozen := slices.Clone(*t)
	return func(e *keyspace.Encoder) {
		e.Uint(uint64(len(frozen)))
		for _, p := range frozen {
			e.String(p.name)
			e.String(p.token)
			e.String(p.position)
			e.Int(p.step)
			e.String(p.failure)
		}
	}
}

func (t *imports) Load(d *keyspace.Decoder) {
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		*t = append(*t, progress{d.String(), d.String(), d.String(), d.Int(), d.String()})
	}
}

// find returns the table and the index of the import that the command names, or -1.
func find(c *engine.Call) (*imports, int) {
	t := engine.SectionOf[*imports](c.State)
	return t, slices.IndexFunc(*t, func(p progress) bool { return p.name == string(c.Args[2]) })
}

// own returns the import that the command names, if the command has its token.
func own(c *engine.Call) (*progress, error) {
	if err := checkLock(c); err != nil {
		return nil, err
	}
	t, i := find(c)
	if i < 0 || (*t)[i].token != string(c.Args[3]) {
		return nil, resp.Error("ERR this import has ended, or another run has taken it over")
	}
	return &(*t)[i], nil
}

const errLongLabel resp.Error = "ERR an import's name, token and position may have at most 512 bytes each"

// begin is IMPORT BEGIN name token.
func begin(c *engine.Call) error {
	if max(len(c.Args[2]), len(c.Args[3])) > maxLabelBytes {
		return errLongLabel
	}
	if err := checkLock(c); err != nil {
		return err
	}
	t, i := find(c)
	p := progress{name: string(c.Args[2]), token: string(c.Args[3])}
	switch {
	case i >= 0 && (*t)[i].token == p.token:
		p = (*t)[i]
	case i >= 0:
		p.position = (*t)[i].position
	case len(*t) == maxImports:
		i = 0
	}
	if i >= 0 {
		*t = slices.Delete(*t, i, i+1)
	}
	*t = append(*t, p)
	c.Out.BulkString(p.position)
	return nil
}

// end is IMPORT END name token.
func end(c *engine.Call) error {
	if t, i := find(c); i >= 0 && (*t)[i].token == string(c.Args[3]) {
		*t = slices.Delete(*t, i, i+1)
		if c.Lock.Holder == string(c.Args[2]) {
			*t = slices.DeleteFunc(*t, func(p progress) bool { return isBranch(p.name, c.Lock) })
			*c.Lock = engine.ImportLock{}
		}
	}
	c.Out.OK()
	return nil
}

// apply is IMPORT APPLY name token step position [db count argument...]...
func apply(c *engine.Call) error {
	step, err := resp.IntBetween(c.Args[4], 1, math.MaxInt64)
	if err != nil {
		return err
	}
	p, err := own(c)
	if err != nil {
		return err
	}
	if c.Lock.Held {
		c.Lock.LastStep = c.Now
	}
	switch {
	case len(c.Args[5]) > maxLabelBytes:
		return errLongLabel
	case step > p.step+1:
		return resp.Errorf("ERR the next step of this import is %d", p.step+1)
	case step == p.step+1 && lacksRoom(c, c.Args[6:]):
		return engine.ErrOutOfMemory
	case step == p.step+1:
		p.step, p.position, p.failure = step, string(c.Args[5]), ""
		var reply resp.Error
		if err := runAll(c, c.Args[6:]); errors.As(err, &reply) {
			p.position, p.failure = positionFailed, string(reply)
		} else if err != nil {
			return err
		}
	}
	if step == p.step && p.failure != "" {
		return resp.Error(p.failure)
	}
	c.Out.OK()
	return nil
}

// lacksRoom reports whether full memory refuses a step. One that is empty or begins by deleting all keys
// is let through: nobody else can make room while an import holds the lock, and it must be able to end.
func lacksRoom(c *engine.Call, commands [][]byte) bool {
	if c.AtLevelOne() || c.InTx { // the engine has decided
		return false
	}
	const nameAt = 2 // after the database and the count
	return len(commands) > nameAt && !resp.Is(commands[nameAt], "flushall") && c.Full()
}

// runAll runs a step's commands as a transaction would, up to the first that fails.
func runAll(c *engine.Call, rest [][]byte) error {
	inner, authorizer := *c, engine.SectionOf[engine.Authorizer](c.State)
	inner.InTx, inner.RESP3, inner.Out = true, false, &resp.Writer{Discard: true}
	inner.Importing = true
	for i := 0; len(rest) > 0; i++ {
		if i%keyspace.WarmKeys == 0 {
			warmPuts(c.Keys, rest)
		}
		if len(rest) < 3 {
			return resp.ErrSyntax
		}
		db, badDB := resp.IntBetween(rest[0], 0, lastDB(c))
		n, badCount := resp.IntBetween(rest[1], 1, int64(len(rest)-2))
		if badDB != nil {
			return resp.ErrBadDB
		} else if badCount != nil {
			return resp.ErrSyntax
		}
		inner.DB, inner.Args, rest = int(db), rest[2:2+n:2+n], rest[2+n:]
		if err := runOne(&inner, authorizer); err != nil {
			return err
		}
	}
	return nil
}

// lastDB is the highest database that an import may name. Importers visit the usual ones whatever the setting is.
func lastDB(c *engine.Call) int64 { return int64(max(keyspace.Databases, c.Settings.Databases) - 1) }

// warmPuts speeds up a step's next commands, which it takes to be IMPORT PUT key. Once the data has outgrown the
// processor's cache, each would otherwise wait for memory on its own.
func warmPuts(keys *keyspace.Keyspace, rest [][]byte) {
	const keyAt = 4 // after the database, the count and two words
	var warmer keyspace.Warmer
	for i := 0; i < keyspace.WarmKeys && len(rest) > keyAt; i++ {
		db, badDB := resp.IntBetween(rest[0], 0, keyspace.MaxDatabases-1)
		n, badCount := resp.IntBetween(rest[1], 1, int64(len(rest)-2))
		if badDB != nil || badCount != nil {
			break
		}
		warmer.AddForWrite(keys.DB(int(db)), rest[keyAt])
		rest = rest[2+n:]
	}
	warmer.Warm()
}

func runOne(c *engine.Call, authorizer engine.Authorizer) error {
	args := c.Args
	name, exists := c.Settings.Renames.Original(args[0])
	if !exists {
		return resp.Errorf("ERR %.40q cannot be imported: rename-command has taken that name away", args[0])
	}
	if !bytes.Equal(name, args[0]) {
		args = append([][]byte{name}, args[1:]...)
		c.Args = args
	}
	row, err := c.Catalog.Resolve(args)
	if err != nil || !row.Replicated() || row.Is(command.Internal) || row.Level > c.Level ||
		(strings.HasPrefix(row.Name, "import|") && row.Name != "import|put") {
		return resp.Errorf("ERR %.40q with %d arguments is not a write that can be imported", args[0], len(args)-1)
	}
	if authorizer != nil {
		c.Meter().Charge(authorizer.Price(c, &row.Spec, args))
		if c.Meter().Left() < 0 { // a step has committed, so the meter does not stop it
			return c.OutOfWork()
		}
		err = authorizer.Authorize(c, &row.Spec, args)
	}
	if err == nil {
		err = c.Invoke(row)
	}
	if reply := resp.Error(""); errors.As(err, &reply) {
		return resp.Errorf("%s (in %.80q)", string(reply), args[:min(len(args), 3)])
	}
	return err
}

// settle is IMPORT SETTLE db cursor shift span. It takes shift off each deadline
// from shift up to shift+span, for some keys, and replies with the next cursor.
func settle(c *engine.Call) error {
	var numbers [4]int64
	for i, most := range [...]int64{lastDB(c), keyspace.CursorLimit, 1 << 60, 1 << 60} {
		var err error
		numbers[i], err = resp.IntBetween(c.Args[2+i], 0, most)
		if err != nil {
			return err
		}
	}
	shift, span := keyspace.Deadline(numbers[2]), keyspace.Deadline(numbers[3])
	settled := func(d keyspace.Deadline) keyspace.Deadline {
		if d > shift && d < shift+span {
			return d - shift
		}
		return d
	}
	c.DB = int(numbers[0])
	var keys [][]byte
	next := c.Database().ScanVolatile(uint64(numbers[1]), keysPerSettle, func(key []byte, e keyspace.Entry) {
		c.Meter().Charge(meter.Visit)
		if (e.FieldDeadline != 0 || settled(e.Deadline) != e.Deadline) && c.Serves(c.DB, key) {
			keys = append(keys, bytes.Clone(key))
		}
	})
	for _, key := range keys {
		e := c.Mutable(key)
		e.Deadline = settled(e.Deadline)
		if e.FieldDeadline == 0 {
			c.Store(key, e)
			continue
		}
		var fields []hash.Field
		for f := range hash.All(e) {
			if d := settled(f.Deadline); d != f.Deadline {
				fields = append(fields, hash.Field{Name: bytes.Clone(f.Name), Deadline: d})
			}
		}
		editor := hash.Edit(e, hashes.Limits(c))
		for _, f := range fields {
			editor.SetDeadline(f.Name, f.Deadline)
		}
		c.Store(key, editor.Entry())
		editor.Release()
	}
	c.Out.Int64(int64(next))
	return nil
}
