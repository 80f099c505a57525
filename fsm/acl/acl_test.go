package acl

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

// A snapshot keeps a user as its rules, so they must give the same user back.
func FuzzRules(f *testing.F) {
	for _, seed := range []string{
		"on >pw <pw ~a* %R~b %W~b &c +@all -get (+set ~x) clearselectors", "(+get", "reset allkeys ~x",
		"%R~* %W~* () =requirepass",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		rules, err := Prepare(bytes.Split(line, []byte(" ")), "old", func(string) bool { return true })
		if err != nil {
			return
		}
		user, err := Initial()[Default].With(append([]string{"resetkeys", "resetchannels"}, rules...))
		if err != nil {
			return
		}
		again, err := (&User{Name: Default}).With(user.Rules())
		if err != nil || !slices.Equal(again.Rules(), user.Rules()) {
			t.Fatalf("%q does not make itself again: %v", user.Rules(), err)
		}
	})
}

func TestPreparedRulesHoldNoPassword(t *testing.T) {
	rules, err := Prepare([][]byte{[]byte(">sesame"), []byte("<barley")}, "wheat", nil)
	text := strings.Join(rules, " ")
	if err != nil || strings.Contains(text, "sesame") || strings.Contains(text, "barley") ||
		strings.Contains(text, "wheat") || !strings.Contains(text, "#"+Hash("sesame")) {
		t.Fatal(rules, err)
	}
}
