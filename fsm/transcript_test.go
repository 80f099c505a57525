package fsm_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/keyspace"
)

// testdata/README.md describes the format of transcripts. A test plays a file's
// input, writes the transcript afresh, and compares it with the file.

// player is a server on which a transcript can be played.
type player interface {
	// do returns a command's reply and the messages that it published.
	do(args []string) (fsmtest.Reply, []string)
	// direct carries out a directive, and returns the messages published.
	direct(args []string) []string
}

var (
	inputLine = regexp.MustCompile(`^(>|#|$|(advance|config|select) |(cycle|restart)$)`)
	argument  = regexp.MustCompile(`"(\\.|[^"\\])*"|\S+`)
)

func splitLine(t *testing.T, line string) []string {
	args := argument.FindAllString(line, -1)
	for i, arg := range args {
		if arg[0] == '"' {
			var err error
			args[i], err = strconv.Unquote(arg)
			if err != nil {
				t.Fatalf("%s: %v", line, err)
			}
		}
	}
	return args
}

// play returns the transcript that the input lines of text produce.
func play(t *testing.T, text string, resp2, resp3 player) string {
	var out []string
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		if !inputLine.MatchString(line) {
			continue
		}
		out = append(out, line)
		if line == "" || line[0] == '#' {
			continue
		}
		var events2, events3 []string
		if args := splitLine(t, line); line[0] != '>' {
			events2, events3 = resp2.direct(args), resp3.direct(args)
		} else {
			var reply2, reply3 fsmtest.Reply
			reply2, events2 = resp2.do(args[1:])
			reply3, events3 = resp3.do(args[1:])
			out = append(out, showReplies(t, args[0], reply2, reply3)...)
		}
		if !slices.Equal(events2, events3) {
			t.Errorf("%s published %v in RESP2 and %v in RESP3", line, events2, events3)
		}
		for _, event := range events2 {
			out = append(out, "! "+event)
		}
	}
	return strings.Join(out, "\n") + "\n"
}

func showReplies(t *testing.T, prompt string, reply2, reply3 fsmtest.Reply) []string {
	if group := map[string]int{">sorted": 1, ">pairs": 2}[prompt]; group > 0 {
		reply2, reply3 = reply2.Sorted(group), reply3.Sorted(group)
	} else if prompt != ">" {
		t.Fatalf("unknown prompt %s", prompt)
	}
	if strings.NewReplacer("(nil)", "(null)", "(nil array)", "(null)").Replace(reply2.String()) == reply3.String() {
		return []string{reply2.String()}
	}
	return []string{reply2.String(), "RESP3 " + reply3.String()}
}

// machinePlayer plays on a state machine.
type machinePlayer struct {
	*rig
	resp3 bool
	db    int
}

func (p *machinePlayer) do(args []string) (fsmtest.Reply, []string) {
	o := op(args...)
	o.DB, o.RESP3 = p.db, p.resp3
	p.events, p.hidden = nil, nil
	reply := p.run(o)
	p.apply(p.hidden...) // as the leader does once it is told
	return reply, p.events
}

func (p *machinePlayer) direct(args []string) []string {
	p.events = nil
	switch args[0] {
	case "advance":
		span, err := time.ParseDuration(args[1])
		p.check(err)
		p.now += keyspace.Millis(span.Milliseconds())
	case "config":
		p.apply(fsm.ConfigSetOp(map[string]string{args[1]: args[2]}))
	case "select":
		var err error
		p.db, err = strconv.Atoi(args[1])
		p.check(err)
	case "cycle":
		p.apply(p.due()...)
	case "restart":
		p.restart()
	}
	return p.events
}

// eachTranscript runs a subtest for each file that matches the pattern.
func eachTranscript(t *testing.T, pattern string, test func(t *testing.T, path, text string)) {
	paths, err := filepath.Glob(filepath.Join("testdata", pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no transcripts match %s: %v", pattern, err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			test(t, path, string(text))
		})
	}
}

func TestTranscripts(t *testing.T) {
	eachTranscript(t, "*/*.txt", func(t *testing.T, path, text string) {
		got := play(t, text, &machinePlayer{rig: newRig(t)}, &machinePlayer{rig: newRig(t), resp3: true})
		if diff := cmp.Diff(strings.Split(text, "\n"), strings.Split(got, "\n")); diff != "" {
			t.Errorf("%s (-file +Mayfly):\n%s", path, diff)
		}
	})
}
