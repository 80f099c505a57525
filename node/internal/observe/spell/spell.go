// Package spell writes any bytes as text that is safe to show, and reads such text back.
package spell

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// CutMark ends what has been cut short.
const CutMark = "…"

// Name spells bytes as the inside of a Go string literal, so that no two names look alike.
func Name(raw string) string {
	quoted := strconv.Quote(raw)
	return quoted[1 : len(quoted)-1]
}

// Parse is the inverse of Name.
func Parse(name string) (string, error) {
	raw, err := strconv.Unquote(`"` + name + `"`)
	if err != nil {
		return "", fmt.Errorf(`%.100q is not spelled as in a Go string: write \\ for \, \" for " and \xff for a byte`,
			name)
	}
	return raw, nil
}

// AppendCut appends up to limit bytes of raw, and marks a cut.
func AppendCut[T string | []byte](dst []byte, raw T, limit int) []byte {
	if len(raw) <= limit {
		return append(dst, raw...)
	}
	return append(append(dst, raw[:limit]...), CutMark...)
}

// Value escapes only what cannot be shown, which leaves JSON and prose easy to read.
func Value(raw string) string {
	var text strings.Builder
	for len(raw) > 0 {
		r, size := utf8.DecodeRuneInString(raw)
		if r == '\n' || r == '\t' || (r != utf8.RuneError && strconv.IsPrint(r)) {
			text.WriteString(raw[:size])
		} else {
			text.WriteString(Name(raw[:size]))
		}
		raw = raw[size:]
	}
	return text.String()
}
