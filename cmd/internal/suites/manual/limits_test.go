package manual

import (
	"fmt"
	"go/constant"
	"go/types"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// citation matches a figure that a page takes from a constant, such as
//
//	**64 KiB**<!-- bytes wire.maxLineBytes -->
//
// The comment gives the form (bytes, count or time), the last element of the package's folder, and the name.
var citation = regexp.MustCompile(`\*\*[^*\n]*\*\*(<!-- (\w+) (\w+)\.(\w+) -->)`)

// constant returns the value of a package-level constant.
func (s *source) constant(pkg, name string) (int64, error) {
	var values []int64
	for folder := range s.folders {
		if path.Base(folder) != pkg {
			continue
		}
		checked, err := s.Import(module + folder)
		if err != nil {
			return 0, err
		}
		c, ok := checked.Scope().Lookup(name).(*types.Const)
		if !ok {
			continue
		}
		if value, exact := constant.Int64Val(constant.ToInt(c.Val())); exact {
			values = append(values, value)
		}
	}
	if len(values) != 1 {
		return 0, fmt.Errorf("found %d whole-number constants %s.%s, want 1: was it renamed or moved?",
			len(values), pkg, name)
	}
	return values[0], nil
}

type unit struct {
	name string
	size int64
}

// forms holds the units of each form, the largest first.
var forms = map[string][]unit{
	"count": {{"", 1}},
	"bytes": {{" GiB", 1 << 30}, {" MiB", 1 << 20}, {" KiB", 1 << 10}, {" bytes", 1}},
	"time":  {{" min", int64(time.Minute)}, {" s", int64(time.Second)}, {" ms", int64(time.Millisecond)}},
}

// figure writes a value in the largest unit that keeps it exact.
func figure(form string, value int64) (string, error) {
	for _, u := range forms[form] {
		if value%u.size != 0 {
			continue
		}
		digits := strconv.FormatInt(value/u.size, 10)
		for i := len(digits) - 3; i > 0; i -= 3 {
			digits = digits[:i] + "," + digits[i:]
		}
		return digits + u.name, nil
	}
	return "", fmt.Errorf("cannot write %d in the form %q", value, form)
}

// withFigures returns the text with each cited figure as the code has it.
func (s *source) withFigures(text string) (string, []error) {
	var problems []error
	text = citation.ReplaceAllStringFunc(text, func(cited string) string {
		parts := citation.FindStringSubmatch(cited)
		comment, form, pkg, name := parts[1], parts[2], parts[3], parts[4]
		value, err := s.constant(pkg, name)
		var written string
		if err == nil {
			written, err = figure(form, value)
		}
		if err != nil {
			problems = append(problems, err)
			return cited
		}
		return "**" + written + "**" + comment
	})
	return text, problems
}

func TestLimits(t *testing.T) {
	s := parseSource(t)
	for _, page := range files(t, ".md") {
		want, problems := s.withFigures(read(t, page))
		for _, problem := range problems {
			t.Errorf("%s: %v", page, problem)
		}
		checkPage(t, page, want)
	}

	t.Run("a wrong figure is corrected", func(t *testing.T) {
		const comment = "<!-- count keyspace.Databases -->"
		got, problems := s.withFigures("**15**" + comment)
		if got != "**16**"+comment || problems != nil {
			t.Errorf("got %q, %v", got, problems)
		}
	})
	t.Run("a constant that is gone is reported", func(t *testing.T) {
		_, problems := s.withFigures("**1**<!-- count keyspace.gone -->")
		if len(problems) != 1 || !strings.Contains(problems[0].Error(), "keyspace.gone") {
			t.Errorf("got %v", problems)
		}
	})
}
