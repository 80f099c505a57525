package resp

import (
	"bytes"
	"fmt"
	"testing"
)

func TestSplitLine(t *testing.T) {
	for line, want := range map[string]string{
		" a\tb  c\r\n":       `["a" "b" "c"]`,
		`"a b" '' x"y z"`:    `["a b" "" "xy z"]`,
		`"\x41\n\q\"" "\xZ"`: `["A\nq\"" "xZ"]`,
		`'it\'s \n'`:         `["it's \\n"]`,
		`"open`:              "refused",
		`"a"b`:               "refused",
	} {
		got := "refused"
		if words, ok := SplitLine([]byte(line)); ok {
			got = fmt.Sprintf("%q", words)
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func FuzzSplitLine(f *testing.F) {
	f.Add([]byte("a \"b\\x00\\\\\" 'c\\'' \xff\r\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		SplitLine(text)
		if words, ok := SplitLine(AppendQuoted(nil, text)); !ok || len(words) != 1 || !bytes.Equal(words[0], text) {
			t.Fatalf("%q came back as %q", text, words)
		}
	})
}
