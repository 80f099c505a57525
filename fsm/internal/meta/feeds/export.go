package feeds

import (
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/engine"
)

// Definitions returns, for each feed of a database, the arguments of the ADD that makes it. The
// first is the name of its stream. The second is "events" for a FEED, and never for an EXPIRE.FEED.
func Definitions(s *engine.State, db int) (all [][][]byte) {
	for _, f := range engine.SectionOf[*table](s)[db] {
		all = append(all, f.definition())
	}
	for _, f := range changesOf(s).feeds[db] {
		all = append(all, f.definition([]byte("events"), []byte(strings.Join(f.events, ","))))
	}
	return all
}

func (f *feed) definition(firstOptions ...[]byte) [][]byte {
	args := append([][]byte{f.stream}, firstOptions...)
	args = append(args, []byte("match"), f.pattern, []byte("maxlen"), []byte(strconv.Itoa(f.maxLen)))
	if f.values {
		args = append(args, []byte("values"))
	}
	return args
}

// Losses returns how many records all change feeds have ever dropped, and trimmed.
func Losses(s *engine.State) (dropped, trimmed int64) {
	t := changesOf(s)
	return t.dropped, t.trimmed
}
