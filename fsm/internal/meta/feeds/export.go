package feeds

import (
	"strconv"

	"github.com/mayfly/mayfly/fsm/internal/engine"
)

// Definitions returns, for each feed of a database, the arguments of the
// EXPIRE.FEED ADD that makes it. The first is the name of its stream.
func Definitions(s *engine.State, db int) (all [][][]byte) {
	for _, f := range engine.SectionOf[*table](s)[db] {
		args := [][]byte{f.stream, []byte("match"), f.pattern, []byte("maxlen"), []byte(strconv.Itoa(f.maxLen))}
		if f.values {
			args = append(args, []byte("values"))
		}
		all = append(all, args)
	}
	return all
}
