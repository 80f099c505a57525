package document

// This file finds its way through canonical text, which it trusts.

// span is where a member lies in the text of an array or object. The zero span is past the last one.
type span struct {
	// start is that of the name, if there is one.
	start, valueStart, end int
}

func spanFrom(text []byte, at int) span {
	if at >= len(text)-1 {
		return span{}
	}
	s := span{start: at, valueStart: at}
	if text[0] == '{' {
		s.valueStart = endOfString(text, at) + len(":")
	}
	s.end = endOfValue(text, s.valueStart)
	return s
}

func firstSpan(text []byte) span { return spanFrom(text, 1) }

func spanAt(text []byte, rank int) span {
	s := firstSpan(text)
	for ; rank > 0 && s.exists(); rank-- {
		s = s.next(text)
	}
	return s
}

func (s span) exists() bool { return s.end != 0 }

func (s span) next(text []byte) span { return spanFrom(text, s.end+len(",")) }

func (s span) name(text []byte) []byte {
	if s.start == s.valueStart {
		return nil
	}
	return text[s.start+len(`"`) : s.valueStart-len(`":`)]
}

func (s span) value(text []byte) Value { return Value{text: text[s.valueStart:s.end:s.end]} }

// endOfString returns the offset after the string that starts at the given one.
func endOfString(text []byte, at int) int {
	for at++; at < len(text); at++ {
		switch text[at] {
		case '"':
			return at + 1
		case '\\':
			at++
		}
	}
	return len(text)
}

// endOfValue returns the offset after the value that starts at the given one, or the text's length
// if that comes first.
func endOfValue(text []byte, at int) int {
	for depth := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = endOfString(text, at) - 1
		case '[', '{':
			depth++
		case ']', '}':
			if depth == 0 {
				return at
			}
			depth--
		case ',':
			if depth == 0 {
				return at
			}
		}
	}
	return len(text)
}

func appendName(dst, name []byte) []byte { return append(append(append(dst, '"'), name...), '"', ':') }
