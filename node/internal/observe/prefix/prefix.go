// Package prefix sorts keys into families by their names.
//
// A name is cut into parts at each of : / and |. A part that looks like an ID stands for any, and is written as a
// star. So user:17:cart:3 is in the family user:*, and within that in user:*:cart:*.
//
// A family's name is printable UTF-8, and a pattern for SCAN that matches all its keys.
package prefix

import (
	"bytes"
	"strconv"
	"unicode/utf8"
)

const (
	separators = ":/|"
	// maxDepth is the most families that a key is in.
	maxDepth = 4
	// readBytes is how much of a name counts.
	readBytes = 96
	// A part is an ID if it is a number, has idDigits digits, or is longer than wordBytes.
	idDigits  = 3
	wordBytes = 32
)

// Each calls fn with head and then the name of each of the key's families, the widest first. A key with no prefix is
// in the one family with the empty name. fn must not keep its argument, which is built in head's spare room.
func Each(head, key []byte, fn func(family []byte)) {
	name, depth, afterID := head, 0, false
	found := func(family []byte) {
		depth++
		fn(family)
	}
	rest := key[:min(len(key), readBytes)]
	for first, last := true, false; !last && depth < maxDepth; first = false {
		end := bytes.IndexAny(rest, separators)
		last = end < 0
		if last {
			end = len(rest)
		}
		part := rest[:end]
		id := isID(part) || (last && len(key) > readBytes)
		switch {
		case first && (id || last):
			name = append(append(name, stem(part)...), '*')
			if len(name) > len(head)+1 {
				found(name)
			}
		case id:
			name = append(name, '*')
		default:
			name = append(name, part...)
		}
		if !last {
			name, rest = append(name, rest[end]), rest[end+1:]
		}
		switch {
		case id || len(part) == 0:
		case !last:
			found(append(name, '*'))
		case afterID:
			found(name)
		}
		afterID = id
	}
	if depth == 0 {
		fn(head)
	}
}

// Above returns the families that hold a family, the widest first.
func Above(family string) (wider []string) {
	Each(nil, []byte(family), func(name []byte) {
		if len(name) > 0 && string(name) != family {
			wider = append(wider, string(name))
		}
	})
	return wider
}

// isID also holds for a part that could not stand for itself in a pattern or a label.
func isID(part []byte) bool {
	digits := 0
	for _, r := range string(part) {
		switch {
		case r >= '0' && r <= '9':
			digits++
		case isLetter(r):
		case r == '*', r == '?', r == '[', r == ']', r == '\\', r == '@', r == utf8.RuneError, !strconv.IsPrint(r):
			return true
		}
	}
	return digits >= idDigits || (digits > 0 && digits == len(part)) || len(part) > wordBytes
}

func isLetter(r rune) bool { return (r >= 'a' && r <= 'z') || (r >= 'A' && r <= 'Z') }

// stem returns the word at the start of a part such as sess_9f2c or k17, or nothing.
func stem(part []byte) []byte {
	const joiners = "_-."
	end := bytes.IndexFunc(part, func(r rune) bool { return !isLetter(r) && r != '_' && r != '-' && r != '.' })
	switch {
	case end < 0:
		end = len(part)
	case end <= wordBytes && len(bytes.Trim(part[end:], "0123456789*")) == 0:
		return part[:end]
	}
	return part[:bytes.LastIndexAny(part[:min(end, wordBytes)], joiners)+1]
}
