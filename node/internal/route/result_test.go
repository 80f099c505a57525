package route

import (
	"bytes"
	"testing"
)

// An answer is refused, or else encodes to the same again. Taking its replies apart, as a merge does, never panics.
func FuzzResult(f *testing.F) {
	for _, reply := range []string{
		"*2\r\n$1\r\n0\r\n*1\r\n$1\r\nk\r\n", "%1\r\n+a\r\n_\r\n", ":7\r\n", "-ERR no\r\n",
		"$9\r\nshort", "*2\r\n$5\r\na", "*9223372036854775807\r\n", "*1\r\n%4611686018427387904\r\n",
		"*1\r\n$9223372036854775807\r\n",
	} {
		f.Add([]byte(fields(nil).result(&result{
			replies: []byte(reply), marks: []mark{{end: len(reply)}},
			read: []keyRead{{0, []byte("k")}}, wait: &blocked{Keys: [][]byte{[]byte("k")}},
		})))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		const ops = 4
		in := &reader{rest: message}
		res := in.result(ops)
		if in.err != nil {
			return
		}
		encoded := fields(nil).result(&res)
		in = &reader{rest: encoded}
		if again := in.result(ops); in.err != nil || !bytes.Equal(fields(nil).result(&again), encoded) {
			t.Fatalf("%+v came back as %+v, %v", res, again, in.err)
		}
		for op := range res.marks {
			reply := res.reply(op)
			for _, part := range append(elements(reply), reply) {
				if len(stringIn(part)) > len(part) || len(elements(part)) > len(part) || errorIn(part) == nil {
					t.Fatalf("%q has more in it than its bytes", part)
				}
			}
		}
	})
}
