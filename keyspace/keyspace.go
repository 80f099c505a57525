// Package keyspace stores databases, keys, values and deadlines.
package keyspace

const (
	Databases   = 16
	Shards      = 16
	CursorLimit = 1 << 53
)

type Keyspace struct{}
type DB struct{}
type View struct{}

const todo = "keyspace: not implemented"

func New(seed uint64) *Keyspace                                                          { panic(todo) }
func (k *Keyspace) Seed() uint64                                                         { panic(todo) }
func (k *Keyspace) DB(i int) *DB                                                         { panic(todo) }
func (k *Keyspace) Swap(a, b int)                                                        { panic(todo) }
func (k *Keyspace) Used() int64                                                          { panic(todo) }
func (k *Keyspace) Shard(key []byte) int                                                 { panic(todo) }
func (k *Keyspace) NextDue() Deadline                                                    { panic(todo) }
func (k *Keyspace) SetFreshHint(h uint32)                                                { panic(todo) }
func (d *DB) Get(key []byte) (Entry, bool)                                               { panic(todo) }
func (d *DB) Mutable(key []byte) (Entry, bool)                                           { panic(todo) }
func (d *DB) Put(key []byte, e Entry)                                                    { panic(todo) }
func (d *DB) Delete(key []byte) bool                                                     { panic(todo) }
func (d *DB) Flush()                                                                     { panic(todo) }
func (d *DB) Len() int                                                                   { panic(todo) }
func (d *DB) Volatile() int                                                              { panic(todo) }
func (d *DB) MeanDeadline() Deadline                                                     { panic(todo) }
func (d *DB) Scan(cursor uint64, count int, fn func(key []byte, e Entry)) uint64         { panic(todo) }
func (d *DB) ScanVolatile(cursor uint64, count int, fn func(key []byte, e Entry)) uint64 { panic(todo) }
func (d *DB) Due(shard int, now Millis, fn func(key []byte, e Entry) bool)               { panic(todo) }
func (d *DB) NextDue(shard int) Deadline                                                 { panic(todo) }
func (d *DB) CountDue(now Millis) int                                                    { panic(todo) }
func (d *DB) Hint(key []byte) (uint32, bool)                                             { panic(todo) }
func (d *DB) UpdateHint(key []byte, fn func(old uint32) uint32)                          { panic(todo) }

// Bucket is one interval of a forecast.
type Bucket struct{ Keys, Bytes int64 }

func (k *Keyspace) Forecast(from Millis, width Millis, n int) []Bucket { panic(todo) }
func (k *Keyspace) Freeze() *View                                      { panic(todo) }
func (v *View) Each(fn func(db int, key []byte, e Entry) error) error  { panic(todo) }
func (v *View) Len(db int) int                                         { panic(todo) }
func (v *View) Volatile(db int) int                                    { panic(todo) }
func (v *View) Save(e *Encoder) error                                  { panic(todo) }
func (v *View) Release()                                               { panic(todo) }
func (k *Keyspace) Copied() int64                                      { panic(todo) }
func Load(d *Decoder, seed uint64, object func(Type, *Decoder) (Object, error)) (*Keyspace, error) {
	panic(todo)
}
