// Package redisconf reads files in the syntax of redis.conf.
package redisconf

import (
	"bytes"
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

// Errorf returns an error that says where the directive stands.
func (d Directive) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", d.File, d.Line, fmt.Errorf(format, args...))
}

const maxIncludeDepth = 8

// Read returns a file's directives, with those of included files in their place.
func Read(path string, load func(path string) ([]byte, error)) ([]Directive, error) {
	return read(path, load, 0)
}

func read(path string, load func(string) ([]byte, error), depth int) ([]Directive, error) {
	text, err := load(path)
	if err != nil {
		return nil, err
	}
	var all []Directive
	for i, line := range strings.Split(lineEnds.Replace(string(text)), "\n") {
		d := Directive{File: path, Line: i + 1}
		words, ok := split(bytes.TrimSpace([]byte(line)))
		if !ok {
			return nil, d.Errorf("unbalanced quotes")
		} else if len(words) == 0 {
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
		if err != nil {
			return nil, err
		}
		all = append(all, included...)
	}
	return all, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// split also drops a comment at the end of a line. It can start only after a
// value, since a password may begin with the same sign.
func split(line []byte) ([][]byte, bool) {
	if bytes.HasPrefix(line, []byte("#")) {
		return nil, true
	}
	for i, tries := 1, 0; i < len(line) && tries < 16; i++ {
		if line[i] == '#' && (line[i-1] == ' ' || line[i-1] == '\t') {
			if words, ok := resp.SplitLine(line[:i]); ok && len(words) >= 2 {
				return words, true
			}
			tries++
		}
	}
	return resp.SplitLine(line)
}

func include(d Directive, load func(string) ([]byte, error), depth int) ([]Directive, error) {
	if len(d.Args) != 1 {
		return nil, d.Errorf("include takes one path")
	} else if depth == maxIncludeDepth {
		return nil, d.Errorf("files include each other more than %d deep", maxIncludeDepth)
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
	for _, path := range paths {
		included, err := read(path, load, depth+1)
		if err != nil {
			return nil, d.Errorf("%w", err)
		}
		all = append(all, included...)
	}
	return all, nil
}
