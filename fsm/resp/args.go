package resp

import "fmt"

// Errors that many commands share, in Redis's words.
const (
	ErrSyntax     Error = "ERR syntax error"
	ErrNotInteger Error = "ERR value is not an integer or out of range"
	ErrNotFloat   Error = "ERR value is not a valid float"
	ErrBadDB      Error = "ERR DB index is out of range"
)

// Errorf formats an Error. The format starts with the code, usually ERR.
func Errorf(format string, args ...any) error { return Error(fmt.Sprintf(format, args...)) }

// Int reads an integer argument.
func Int(arg []byte) (int64, error) {
	n, ok := ParseInt(arg)
	if !ok {
		return 0, ErrNotInteger
	}
	return n, nil
}

// IntBetween reads an integer argument that has bounds.
func IntBetween(arg []byte, least, most int64) (int64, error) {
	n, err := Int(arg)
	if err == nil && (n < least || n > most) {
		return 0, Errorf("ERR value is out of range, value must between %d and %d", least, most)
	}
	return n, err
}

// Float reads a floating-point argument.
func Float(arg []byte) (float64, error) {
	f, ok := ParseFloat(arg)
	if !ok {
		return 0, ErrNotFloat
	}
	return f, nil
}

// Is reports whether the argument is the word, given in lower case, in any
// ASCII letter case.
func Is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, c := range arg {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		if c != word[i] {
			return false
		}
	}
	return true
}
