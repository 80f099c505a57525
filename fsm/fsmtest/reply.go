package fsmtest

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Reply is a value of RESP2 or RESP3 exactly as it was sent. Client libraries
// blur the differences that these tests look for, such as the kinds of null.
type Reply struct {
	// Kind is the protocol's first byte.
	Kind byte
	Null bool
	Text string
	// Items holds an aggregate's elements, and a map's keys and values in turn.
	Items []Reply
}

// ReadReply reads one value.
func ReadReply(r *bufio.Reader) (Reply, error) {
	line, err := r.ReadString('\n')
	if err != nil {
		return Reply{}, err
	}
	if len(line) < 3 || !strings.HasSuffix(line, "\r\n") {
		return Reply{}, fmt.Errorf("malformed reply %q", line)
	}
	reply, text := Reply{Kind: line[0], Null: line[0] == '_'}, line[1:len(line)-2]
	if strings.Contains("+-:,#(_", line[:1]) {
		reply.Text = text
		return reply, nil
	}
	n, err := strconv.Atoi(text)
	switch {
	case err != nil || n < -1 || !strings.Contains("$=*%~>", line[:1]):
		return reply, fmt.Errorf("malformed reply %q", line)
	case n == -1:
		reply.Null = true
		return reply, nil
	case reply.Kind == '$' || reply.Kind == '=':
		body := make([]byte, n+2)
		_, err = io.ReadFull(r, body)
		if err == nil && string(body[n:]) != "\r\n" {
			err = fmt.Errorf("a string runs past its length of %d", n)
		}
		reply.Text = string(body[:n])
		return reply, err
	case reply.Kind == '%':
		n *= 2
	}
	reply.Items = make([]Reply, n)
	for i := 0; i < n && err == nil; i++ {
		reply.Items[i], err = ReadReply(r)
	}
	return reply, err
}

var labels = map[byte]string{
	'-': "(error) ", ',': "(double) ", '#': "(boolean) ", '(': "(big) ", '=': "(verbatim) ", '~': "(set) ",
	'>': "(push) ",
}

// String shows the reply on one line. Different replies look different.
func (r Reply) String() string {
	switch {
	case r.Null:
		return map[byte]string{'$': "(nil)", '*': "(nil array)", '_': "(null)"}[r.Kind]
	case r.Kind == '$' || r.Kind == '=':
		return labels[r.Kind] + strconv.QuoteToASCII(r.Text)
	case r.Kind == ':':
		return "(integer) " + r.Text
	case r.Items == nil:
		return labels[r.Kind] + r.Text
	}
	var b strings.Builder
	for i, item := range r.Items {
		if r.Kind == '%' && i%2 == 1 {
			b.WriteString(": ")
		} else if i > 0 {
			b.WriteString(", ")
		}
		if item.Kind == ':' {
			b.WriteString(item.Text)
		} else {
			b.WriteString(item.String())
		}
	}
	if r.Kind == '%' {
		return "{" + b.String() + "}"
	}
	return labels[r.Kind] + "[" + b.String() + "]"
}

// Sorted returns the reply with its elements in order, moved in groups of the
// given size. A map's pairs always stay together, and nested elements, as RESP3
// gives in place of flat groups, move singly. Of a scan's reply it sorts the list.
func (r Reply) Sorted(group int) Reply {
	switch {
	case len(r.Items) == 0:
		return r
	case r.Kind == '%':
		group = 2
	case r.Items[0].Items != nil:
		group = 1
	case len(r.Items) == 2 && r.Items[1].Items != nil:
		r.Items = []Reply{r.Items[0], r.Items[1].Sorted(group)}
		return r
	}
	r.Items = slices.Concat(slices.SortedFunc(slices.Chunk(r.Items, group), func(a, b []Reply) int {
		return strings.Compare(fmt.Sprint(a), fmt.Sprint(b))
	})...)
	return r
}
