// Package blob holds large strings that are edited in place.
package blob

import "github.com/mayfly/mayfly/keyspace"

const MaxLen = 512 << 20

type Blob struct{}

const todo = "blob: not implemented"

func From(p []byte) *Blob                                   { panic(todo) }
func (b *Blob) Len() int                                    { panic(todo) }
func (b *Blob) Size() int64                                 { panic(todo) }
func (b *Blob) Clone() keyspace.Object                      { panic(todo) }
func (b *Blob) Encode(e *keyspace.Encoder)                  { panic(todo) }
func (b *Blob) WriteAt(p []byte, off int)                   { panic(todo) }
func (b *Blob) AppendRange(dst []byte, from, to int) []byte { panic(todo) }
func (b *Blob) Chunks(from, to int, fn func([]byte) bool)   { panic(todo) }
func Decode(d *keyspace.Decoder) (*Blob, error)             { panic(todo) }
