// Package redisconf reads files in the syntax of redis.conf.
package redisconf

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/mayfly/mayfly/fsm/resp"
)

// Directive is one line of a file.
type Directive struct {
	// Name is in lower case.
	Name string
	Args []string
	File string
	Line int
}

// Place is the file and the line.
func (d Directive) Place() string { return fmt.Sprintf("%s:%d", d.File, d.Line) }

// Errorf returns an error that says where the directive stands.
func (d Directive) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", d.Place(), fmt.Errorf(format, args...))
}

const maxIncludeDepth = 8

// Read returns a file's directives, with those of included files in their place.
// It reads on past a line that is wrong, and returns the rest with all the errors.
func Read(path string, load func(path string) ([]byte, error)) ([]Directive, error) {
	return read(path, load, 0)
}

func read(path string, load func(string) ([]byte, error), depth int) ([]Directive, error) {
	text, err := load(path)
	if err != nil {
		return nil, err
	}
	var all []Directive
	var problems []error
	for i, line := range strings.Split(lineEnds.Replace(string(text)), "\n") {
		d := Directive{File: path, Line: i + 1}
		words, ok := split(bytes.TrimSpace([]byte(line)))
		if !ok {
			problems = append(problems, d.Errorf("unbalanced quotes"))
		}
		if !ok || len(words) == 0 {
			continue
		}
		d.Name = strings.ToLower(string(words[0]))
		for _, word := range words[1:] {
			d.Args = append(d.Args, string(word))
		}
		if d.Name != "include" {
			all = append(all, d)
			continue
		}
		included, err := include(d, load, depth)
		all, problems = append(all, included...), append(problems, err)
		if errors.Is(err, errTooDeep) {
			break // each further include of a circle would multiply the work
		}
	}
	return all, errors.Join(problems...)
}

var errTooDeep = fmt.Errorf("files include each other more than %d deep", maxIncludeDepth)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// split also drops a comment at the end of a line. It can start only after a
// value, since a password may begin with the same sign.
func split(line []byte) ([][]byte, bool) {
	if bytes.HasPrefix(line, []byte("#")) {
		return nil, true
	}
	// Among a user's rules, the sign also marks the hash of a password.
	isUser := len(line) > 4 && bytes.EqualFold(line[:4], []byte("user")) && !startsWord(line[4:])
	for i, tries := 1, 0; i < len(line) && tries < 16; i++ {
		isHash := isUser && startsWord(line[i+1:])
		if line[i] == '#' && !startsWord(line[i-1:]) && !isHash {
			if words, ok := resp.SplitLine(line[:i]); ok && len(words) >= 2 {
				return words, true
			}
			tries++
		}
	}
	return resp.SplitLine(line)
}

func startsWord(text []byte) bool { return len(text) > 0 && text[0] != ' ' && text[0] != '\t' }

func include(d Directive, load func(string) ([]byte, error), depth int) ([]Directive, error) {
	if len(d.Args) != 1 {
		return nil, d.Errorf("include takes one path")
	} else if depth == maxIncludeDepth {
		return nil, d.Errorf("%w", errTooDeep)
	}
	paths := d.Args
	if strings.ContainsAny(d.Args[0], "*?[") {
		var err error
		paths, err = filepath.Glob(d.Args[0])
		if err != nil {
			return nil, d.Errorf("%w", err)
		}
	}
	var all []Directive
	var problems []error
	for _, path := range paths {
		included, err := read(path, load, depth+1)
		if errors.Is(err, errTooDeep) {
			return nil, err
		} else if err != nil {
			problems = append(problems, d.Errorf("%w", err))
		}
		all = append(all, included...)
	}
	return all, errors.Join(problems...)
}
