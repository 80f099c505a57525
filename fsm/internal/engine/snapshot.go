package engine

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/keyspace"
)

// Frozen is the state at one moment, readable once while writes go on.
//
// Its stream is: version, whether there is a hash seed, the seed, log time, the
// two layers of settings, the sections (a count, then each name and content),
// and the keys. A section that the stream lacks stays empty.
//
// The version is the state's level. So a cluster writes nothing new until every
// member can read it, and two builds write the same bytes during an upgrade.
type Frozen struct {
	View *keyspace.View
	Time keyspace.Millis

	level    uint32
	seeded   bool
	seed     uint64
	layers   Layers
	names    []string
	sections []func(*keyspace.Encoder)
}

// Freeze needs the writer's lock.
func (s *State) Freeze() *Frozen {
	f := &Frozen{
		View: s.Keys.Freeze(), Time: s.Time,
		level: s.Level, seeded: s.seeded, seed: s.Keys.Seed(), layers: s.Layers,
	}
	for _, section := range s.sections {
		if section.level > s.Level {
			continue
		}
		f.names = append(f.names, section.name)
		f.sections = append(f.sections, section.Freeze())
	}
	return f
}

// Save writes the stream. Equal states give equal bytes.
func (f *Frozen) Save(w io.Writer) error {
	e := keyspace.NewEncoder(w)
	e.Uint(uint64(f.level))
	EncodeBool(e, f.seeded)
	e.Uint(f.seed)
	e.Int(int64(f.Time))
	EncodeMap(e, f.layers.Leader)
	EncodeMap(e, f.layers.Set)
	e.Uint(uint64(len(f.sections)))
	for i, save := range f.sections {
		e.String(f.names[i])
		save(e)
	}
	if err := f.View.Save(e); err != nil {
		return err
	}
	return e.Flush()
}

// Release frees what the frozen view holds.
func (f *Frozen) Release() { f.View.Release() }

// LoadState reads what Save wrote.
func LoadState(host *Host, r io.Reader) (*State, error) {
	d := keyspace.NewDecoder(r)
	version := d.Uint()
	if d.Err() == nil && (version < level.One || version > level.Newest) {
		return nil, fmt.Errorf("state has format version %d: %w", version, errNewer)
	}
	s := NewState(host)
	s.Level = uint32(version)
	s.seeded = d.Uint() != 0
	seed := d.Uint()
	s.Time = keyspace.Millis(d.Int())
	if err := s.Configure(Layers{Leader: DecodeMap(d), Set: DecodeMap(d)}); err != nil && d.Err() == nil {
		return nil, fmt.Errorf("%w: %w", err, errNewer)
	}
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		name := d.String()
		if i := slices.IndexFunc(s.sections, func(s namedSection) bool { return s.name == name }); i >= 0 {
			s.sections[i].Load(d)
		} else if d.Err() == nil {
			return nil, fmt.Errorf("state has the unknown section %q: %w", name, errNewer)
		}
	}
	if err := d.Err(); err != nil {
		return nil, err
	}
	var err error
	s.Keys, err = keyspace.Load(d, seed, host.Catalog.DecodeObject)
	return s, err
}

// DecodeObject reads what an Object of the type has encoded.
func (cat *Catalog) DecodeObject(t keyspace.Type, d *keyspace.Decoder) (keyspace.Object, error) {
	value := cat.ValueType(t)
	if value == nil {
		return nil, fmt.Errorf("state has a value of the unknown type %d: %w", t, errNewer)
	}
	return value.Decode(d)
}

// EncodeBool writes 1 or 0.
func EncodeBool(e *keyspace.Encoder, b bool) {
	if b {
		e.Uint(1)
	} else {
		e.Uint(0)
	}
}

// EncodeMap writes a map in order of key.
func EncodeMap(e *keyspace.Encoder, m map[string]string) {
	e.Uint(uint64(len(m)))
	for _, name := range slices.Sorted(maps.Keys(m)) {
		e.String(name)
		e.String(m[name])
	}
}

// DecodeMap reads what EncodeMap wrote.
func DecodeMap(d *keyspace.Decoder) map[string]string {
	m := map[string]string{}
	for n := d.Uint(); n > 0 && d.Err() == nil; n-- {
		name := d.String()
		m[name] = d.String()
	}
	return m
}
