package mirror

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// maxDepth bounds the nesting of a reply.
const maxDepth = 16

// refusal is a server's error reply.
type refusal string

func (r refusal) Error() string { return string(r) }

// passing reports whether the same request may succeed later.
func (r refusal) passing() bool {
	return slices.ContainsFunc([]string{
		"OOM ", "LOADING ", "READONLY ", "MISCONF ", "BUSY ", "MASTERDOWN ", "NOREPLICAS ", "CLUSTERDOWN ",
		"TRYAGAIN ", "NOAUTH ", "ERR unknown outcome", "ERR max number of clients", "ERR client evicted",
		"ERR the shard ",
	}, func(prefix string) bool { return strings.HasPrefix(string(r), prefix) })
}

// reply is a value of RESP2. The text of an integer is its digits.
type reply struct {
	text    []byte
	items   []reply
	refused bool
}

func (r reply) number() int64 {
	n, _ := strconv.ParseInt(string(r.text), 10, 64) // what is no number counts as none
	return n
}

func (r reply) flag() bool { return r.number() != 0 }

// parser reads replies. It cuts small ones out of slabs, since each change comes as several.
type parser struct {
	*bufio.Reader
	bytes []byte
	items []reply
}

// carve returns n elements of a slab, which it replaces when that is used up.
func carve[T any](slab *[]T, n, slabSize int) []T {
	if n > len(*slab) {
		*slab = make([]T, slabSize)
	}
	part := (*slab)[:n:n]
	*slab = (*slab)[n:]
	return part
}

func (in *parser) reply(depth int) (r reply, err error) {
	line, err := in.ReadSlice('\n')
	if err != nil {
		return r, err
	}
	if len(line) < 3 || depth > maxDepth || !strings.ContainsRune("+-:$*", rune(line[0])) {
		return r, fmt.Errorf("it does not speak the Redis protocol: it sent %.40q", line)
	}
	mark, text := line[0], line[1:len(line)-2]
	if mark != '$' && mark != '*' {
		return reply{text: slices.Clone(text), refused: mark == '-'}, nil
	}
	n, err := strconv.Atoi(string(text))
	if err != nil || n < 0 {
		return r, err
	}
	if mark == '$' {
		r.text, err = in.bulk(n)
		return r, err
	}
	r.items = carve(&in.items, min(n, 16), 256)[:0]
	for ; n > 0 && err == nil; n-- {
		var item reply
		item, err = in.reply(depth + 1)
		r.items = append(r.items, item)
	}
	return r, err
}

// bulk takes memory as the bytes arrive, and not on the word of a length.
func (in *parser) bulk(n int) ([]byte, error) {
	text := []byte{}
	if n > 0 && n <= 2<<10 {
		text = carve(&in.bytes, n, 32<<10)[:0]
	}
	for len(text) < n {
		start, more := len(text), min(n-len(text), max(len(text), 1<<20))
		text = slices.Grow(text, more)[:start+more]
		if _, err := io.ReadFull(in, text[start:]); err != nil {
			return nil, err
		}
	}
	_, err := in.Discard(2)
	return text, err
}
