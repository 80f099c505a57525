package node_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mayfly/mayfly/node"
)

// play runs a transcript's input lines and returns it with the replies.
//
// A line starts with a connection's letter. Connection b uses the second
// address and the others the first. "a> X ; Y" sends a pipeline and shows its
// replies, "a! X" hides them, "a& X" does not wait for them, and "a<" shows the
// next thing to arrive. $a is connection a's CLIENT ID. Lines that start with a
// space are output, and any other is a comment.
func play(t *testing.T, transcript string, addrs ...string) string {
	conns, ids := map[byte]*conn{}, []string{}
	var played strings.Builder
	defer func() {
		if t.Failed() {
			t.Log("played up to:", played.String()[max(played.Len()-300, 0):])
		}
	}()
	for line := range strings.Lines(transcript) {
		if line[0] == ' ' {
			continue
		}
		played.WriteString(line)
		if len(line) < 3 || !strings.Contains(">!&<", line[1:2]) {
			continue
		}
		c := conns[line[0]]
		if c == nil {
			c = dial(t, addrs[0])
			if line[0] == 'b' {
				c = dial(t, addrs[1])
			}
			conns[line[0]] = c
			ids = append(ids, "$"+line[:1], strings.TrimPrefix(c.do("CLIENT ID"), "(integer) "))
		}
		commands := strings.Split(strings.NewReplacer(ids...).Replace(line[2:]), " ; ")
		if line[1] != '<' {
			c.send(commands...)
		}
		for i := 0; i < len(commands) && line[1] != '&'; i++ {
			if reply := c.read(); line[1] != '!' {
				played.WriteString("  " + reply + "\n")
			}
		}
	}
	return played.String()
}

func eachTranscript(t *testing.T, run func(t *testing.T, path, transcript string)) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("no transcripts: ", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			transcript, err := os.ReadFile(path)
			must(t, err)
			run(t, path, string(transcript))
		})
	}
}

func compare(t *testing.T, want, got string) {
	t.Helper()
	if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("-Redis +Mayfly:\n%s", diff)
	}
}

// The replies were recorded from one Redis. Here two nodes must give the same.
func TestTranscripts(t *testing.T) {
	eachTranscript(t, func(t *testing.T, _, transcript string) {
		nodes := startThreeLike(t, node.Config{Settings: map[string]string{"client-scope": "cluster"}})
		compare(t, transcript, play(t, transcript, nodes[0].Addr(), nodes[1].Addr()))
	})
}
