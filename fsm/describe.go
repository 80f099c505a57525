package fsm

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"strings"
)

// An operator sees these descriptions, in a log or a terminal. So they hold no values, passwords or script text, and
// whatever a client chose is quoted and cut short.
const (
	describedBytes = 128
	summaryNames   = 16
)

// Describe lists the commands of a payload, each with its database and keys. It runs none of them.
func Describe(payload []byte) []string {
	var lines []string
	err := eachOp(payload, func(op *Op) {
		var line strings.Builder
		fmt.Fprintf(&line, "db %d: %s", op.DB, nameOf(op))
		if row, err := catalog.Resolve(op.Args); err == nil {
			row.Keys.Each(op.Args, func(key []byte) { line.WriteString(" " + quoted(key)) })
		}
		lines = append(lines, line.String())
	})
	if err != nil {
		lines = append(lines, err.Error())
	}
	return lines
}

// Summarize names the commands of an entry's payloads in one short line, without their keys.
func Summarize(payloads [][]byte) string {
	var names []string
	counts := map[string]int{}
	others := 0
	count := func(name string) {
		switch {
		case counts[name] > 0:
			counts[name]++
		case len(names) < summaryNames:
			names = append(names, name)
			counts[name] = 1
		default:
			others++
		}
	}
	for _, payload := range payloads {
		if eachOp(payload, func(op *Op) { count(nameOf(op)) }) != nil {
			count("(unreadable)")
		}
	}
	for i, name := range names {
		if counts[name] > 1 {
			names[i] = fmt.Sprintf("%s x%d", name, counts[name])
		}
	}
	if others > 0 {
		names = append(names, fmt.Sprintf("and %d more", others))
	}
	return strings.Join(names, ", ")
}

func eachOp(payload []byte, visit func(*Op)) error {
	if isRouted(payload) {
		batch, err := DecodeRouted(payload)
		for _, part := range batch.Payloads {
			err = cmp.Or(err, eachOp(part, visit))
		}
		return err
	}
	var op Op
	rest, err := openPayload(payload)
	for err == nil && len(rest) > 0 {
		rest, err = decodeOp(rest, &op)
		if err == nil {
			visit(&op)
		}
	}
	return err
}

// nameOf tells scripts apart too, since one script's name says as little as another's.
func nameOf(op *Op) string {
	row, err := catalog.Resolve(op.Args)
	if err != nil {
		return quoted(op.Args[0])
	}
	name := strings.ToUpper(strings.ReplaceAll(row.Name, "|", " "))
	switch row.Name {
	case "eval", "eval_ro":
		return fmt.Sprintf("%s (script %x)", name, sha1.Sum(op.Args[1]))
	case "evalsha", "evalsha_ro":
		return fmt.Sprintf("%s (script %s)", name, quoted(op.Args[1]))
	case "fcall", "fcall_ro":
		return fmt.Sprintf("%s (function %s)", name, quoted(op.Args[1]))
	}
	return name
}

func quoted(text []byte) string {
	if len(text) > describedBytes {
		return fmt.Sprintf("%q...", text[:describedBytes])
	}
	return fmt.Sprintf("%q", text)
}
