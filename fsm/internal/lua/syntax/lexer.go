package syntax

import (
	"fmt"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/lua/number"
)

// The kinds of token that are not spelled as themselves, as errors name them.
const nameToken, numberToken, stringToken, endToken = "<name>", "<number>", "<string>", "<eof>"

type token struct {
	// kind is one of the above, a keyword or a symbol.
	kind string
	// text is a name, or a string's value.
	text   string
	number float64
	// line is where it ends.
	line int32
}

// Error is a reason why source does not compile.
type Error struct {
	Line   int
	Reason string
}

func (e *Error) Error() string { return fmt.Sprintf("%d: %s", e.Line, e.Reason) }

// lexer splits source into tokens. It reports a mistake by a panic with an *Error.
type lexer struct {
	source string
	// The latest token is source[start:at].
	start, at int
	line      int32
}

func (l *lexer) failNear(near, reason string) {
	near, _, _ = strings.Cut(near, "\x00")
	panic(&Error{int(l.line), fmt.Sprintf("%s near '%.200s'", reason, near)})
}

// peek returns the byte n places ahead, or 0 past the end.
func (l *lexer) peek(n int) byte {
	if l.at+n < len(l.source) {
		return l.source[l.at+n]
	}
	return 0
}

func (l *lexer) ended() bool { return l.at >= len(l.source) }

func isDigit(c byte) bool     { return c-'0' < 10 }
func isWordByte(c byte) bool  { return c == '_' || isDigit(c) || (c|0x20)-'a' < 26 }
func isLineBreak(c byte) bool { return c == '\n' || c == '\r' }

func isKeyword(word string) bool {
	switch word {
	case "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "if", "in", "local", "nil", "not",
		"or", "repeat", "return", "then", "true", "until", "while":
		return true
	}
	return false
}

func (l *lexer) skipWhile(accept func(byte) bool) {
	for !l.ended() && accept(l.source[l.at]) {
		l.at++
	}
}

// skipLineBreak takes CR LF, and LF CR, as one.
func (l *lexer) skipLineBreak() {
	if isLineBreak(l.peek(1)) && l.peek(1) != l.peek(0) {
		l.at++
	}
	l.at++
	l.line++
}

func (l *lexer) skipBlanks() {
	for {
		switch c := l.peek(0); {
		case isLineBreak(c):
			l.skipLineBreak()
		case c == ' ' || c == '\t' || c == '\v' || c == '\f':
			l.at++
		case c == '-' && l.peek(1) == '-':
			l.at += 2
			if level, ok := l.bracket('['); ok {
				l.long(level, "comment")
			} else {
				l.skipWhile(func(c byte) bool { return !isLineBreak(c) })
			}
		default:
			return
		}
	}
}

func (l *lexer) scan() token {
	l.skipBlanks()
	l.start = l.at
	var t token
	switch c := l.peek(0); {
	case l.ended():
		t.kind = endToken
	case isDigit(c) || (c == '.' && isDigit(l.peek(1))):
		t.kind, t.number = numberToken, l.numeral()
	case isWordByte(c):
		l.skipWhile(isWordByte)
		t.kind, t.text = nameToken, l.source[l.start:l.at]
		if isKeyword(t.text) {
			t.kind = t.text
		}
	case c == '"' || c == '\'':
		t.kind, t.text = stringToken, l.quoted(c)
	case c == '[' && (l.peek(1) == '[' || l.peek(1) == '='):
		level, ok := l.bracket('[')
		if !ok {
			l.failNear(l.source[l.at:l.at+1+level], "invalid long string delimiter")
		}
		t.kind, t.text = stringToken, l.long(level, "string")
	default:
		t.kind = l.symbol()
	}
	t.line = l.line
	return t
}

func (l *lexer) symbol() string {
	switch c := l.peek(0); {
	case c == '.' && l.peek(1) == '.' && l.peek(2) == '.':
		l.at += 3
	case c == '.' && l.peek(1) == '.', l.peek(1) == '=' && strings.IndexByte("=~<>", c) >= 0:
		l.at += 2
	default:
		l.at++
	}
	return l.source[l.start:l.at]
}

// numeral takes in any letters that follow, so that 3x is a mistake and not two tokens.
func (l *lexer) numeral() float64 {
	l.skipWhile(func(c byte) bool { return isDigit(c) || c == '.' })
	if l.peek(0)|0x20 == 'e' && (l.peek(1) == '+' || l.peek(1) == '-') {
		l.at += 2
	}
	l.skipWhile(isWordByte)
	n, ok := number.Parse(l.source[l.start:l.at])
	if !ok {
		l.failNear(l.source[l.start:l.at], "malformed number")
	}
	return n
}

// bracket reports whether a long bracket such as [==[ is next, and counts its equals signs.
func (l *lexer) bracket(side byte) (level int, ok bool) {
	if l.peek(0) != side {
		return 0, false
	}
	for l.peek(1+level) == '=' {
		level++
	}
	return level, l.peek(1+level) == side
}

// long reads from an opening long bracket to its closing one.
func (l *lexer) long(level int, what string) string {
	l.at += level + 2
	if isLineBreak(l.peek(0)) {
		l.skipLineBreak()
	}
	var text []byte
	for !l.ended() {
		c := l.peek(0)
		if n, ok := l.bracket(']'); ok && n == level {
			l.at += level + 2
			return string(text)
		}
		if isLineBreak(c) {
			l.skipLineBreak()
			c = '\n'
		} else {
			l.at++
		}
		text = append(text, c)
	}
	l.failNear(endToken, "unfinished long "+what)
	return ""
}

func (l *lexer) quoted(quote byte) string {
	text := []byte{quote} // errors show it
	for l.at++; ; {
		switch c := l.peek(0); {
		case l.ended():
			l.failNear(endToken, "unfinished string")
		case isLineBreak(c):
			l.failNear(string(text), "unfinished string")
		case c == quote:
			l.at++
			return string(text[1:])
		case c == '\\':
			l.at++
			text = l.appendEscape(text)
		default:
			l.at++
			text = append(text, c)
		}
	}
}

// appendEscape reads what follows a backslash. A byte with no meaning stands for itself.
func (l *lexer) appendEscape(text []byte) []byte {
	c := l.peek(0)
	if isLineBreak(c) {
		l.skipLineBreak()
		return append(text, '\n')
	}
	if !isDigit(c) {
		l.at++
		if i := strings.IndexByte("abfnrtv", c); i >= 0 {
			c = "\a\b\f\n\r\t\v"[i]
		}
		return append(text, c)
	}
	n := 0
	for end := l.at + 3; l.at < end && isDigit(l.peek(0)); l.at++ {
		n = 10*n + int(l.peek(0)-'0')
	}
	if n > 255 {
		l.failNear(string(text), "escape sequence too large")
	}
	return append(text, byte(n))
}
