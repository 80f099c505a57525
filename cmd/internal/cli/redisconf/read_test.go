package redisconf

import (
	"strings"
	"testing"
)

func TestIncludesTakeTheirPlaceAndCannotLoop(t *testing.T) {
	files := map[string]string{"main": "hz 1\ninclude more\nhz 3", "more": "\nhz 2", "loop": "include loop"}
	load := func(path string) ([]byte, error) { return []byte(files[path]), nil }
	got, err := Read("main", load)
	if err != nil || len(got) != 3 || got[1].File != "more" || got[1].Line != 2 || got[2].Args[0] != "3" {
		t.Error(got, err)
	}
	if _, err := Read("loop", load); err == nil || !strings.Contains(err.Error(), "include each other") {
		t.Error(err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("# c\r\nPort 1 # it's\nrequirepass \"a #b\" 'c\\''\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "include") {
			t.Skip("would read the disk")
		}
		directives, err := Read("f", func(string) ([]byte, error) { return []byte(text), nil })
		if err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Errorf("the error has no line: %v", err)
		}
		for i, d := range directives {
			if i > 0 && d.Line <= directives[i-1].Line {
				t.Errorf("lines out of order: %v", directives)
			}
		}
	})
}
