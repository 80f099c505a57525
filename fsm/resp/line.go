package resp

import (
	"encoding/hex"
	"strconv"
	"strings"
)

const spaces = " \t\r\n\v\f"

// SplitLine splits an inline command or a line of redis.conf into words. Double
// quotes take the escapes \n \r \t \b \a and \xHH, single quotes only \'. It
// returns false if a quote is open, or is closed in the middle of a word.
func SplitLine(line []byte) (words [][]byte, ok bool) {
	text := make([]byte, 0, len(line))
	for i := 0; i < len(line); {
		if isSpace(line[i]) {
			i++
			continue
		}
		start := len(text)
		for ; i < len(line) && !isSpace(line[i]); i++ {
			if line[i] != '"' && line[i] != '\'' {
				text = append(text, line[i])
				continue
			}
			text, i = appendQuoted(text, line, i)
			if i == len(line) || (i+1 < len(line) && !isSpace(line[i+1])) {
				return nil, false
			}
		}
		words = append(words, text[start:len(text):len(text)])
	}
	return words, true
}

func isSpace(c byte) bool { return strings.IndexByte(spaces, c) >= 0 }

const escapeLetters, escapedBytes = "nrtba", "\n\r\t\b\a"

// appendQuoted returns the position of the closing quote, or the line's length.
func appendQuoted(text, line []byte, open int) ([]byte, int) {
	quote, i := line[open], open+1
	for ; i < len(line) && line[i] != quote; i++ {
		c := line[i]
		if c == '\\' && i+1 < len(line) && (quote == '"' || line[i+1] == '\'') {
			i++
			c = line[i]
			if n := strings.IndexByte(escapeLetters, c); n >= 0 {
				c = escapedBytes[n]
			} else if c == 'x' && i+2 < len(line) {
				if b, err := hex.DecodeString(string(line[i+1 : i+3])); err == nil {
					c, i = b[0], i+2
				}
			}
		}
		text = append(text, c)
	}
	return text, i
}

// AppendQuoted appends b as one word that SplitLine reads back, in printable ASCII.
func AppendQuoted(dst, b []byte) []byte {
	dst = append(dst, '"')
	for _, c := range b {
		switch n := strings.IndexByte(escapedBytes, c); {
		case n >= 0:
			dst = append(dst, '\\', escapeLetters[n])
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c < 0x80 && strconv.IsPrint(rune(c)):
			dst = append(dst, c)
		default:
			dst = hex.AppendEncode(append(dst, '\\', 'x'), []byte{c})
		}
	}
	return append(dst, '"')
}
