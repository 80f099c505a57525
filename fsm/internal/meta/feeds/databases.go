package feeds

import (
	"slices"

	"github.com/mayfly/mayfly/keyspace"
)

// A snapshot has a count and the feeds of each of the usual databases. Only if a later database has a feed, which
// none can below level 2, does it list them all, and then it starts with allDatabases. No count is that high.
const allDatabases = 1 << 16

func encodeByDatabase[F any](e *keyspace.Encoder, byDB [][]F, encode func(F)) {
	if slices.ContainsFunc(byDB[keyspace.Databases:], func(feeds []F) bool { return len(feeds) > 0 }) {
		e.Uint(allDatabases)
	} else {
		byDB = byDB[:keyspace.Databases]
	}
	for _, feeds := range byDB {
		e.Uint(uint64(len(feeds)))
		for _, f := range feeds {
			encode(f)
		}
	}
}

func decodeByDatabase[F any](d *keyspace.Decoder, byDB [][]F, decode func() F) {
	n := d.Uint()
	if n == allDatabases {
		n = d.Uint()
	} else {
		byDB = byDB[:keyspace.Databases]
	}
	for db := range byDB {
		if db > 0 {
			n = d.Uint()
		}
		for ; n > 0 && d.Err() == nil; n-- {
			byDB[db] = append(byDB[db], decode())
		}
	}
}
