//go:build integration

package node_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/fsm/setting"
)

// tree returns a command's reply with its structure.
func (c *conn) tree(line string) fsmtest.Reply {
	c.t.Helper()
	c.send(line)
	reply, err := fsmtest.ReadReply(c.in)
	must(c.t, err)
	return reply
}

// byName reads a reply of names and values in turn.
func byName(reply fsmtest.Reply) map[string]fsmtest.Reply {
	fields := map[string]fsmtest.Reply{}
	for i := 0; i+1 < len(reply.Items); i += 2 {
		fields[reply.Items[i].Text] = reply.Items[i+1]
	}
	return fields
}

// Each of Redis's settings can be read. It takes Redis's value, or the refusal gives a reason.
func TestEveryRedisSettingIsKnown(t *testing.T) {
	ours, theirs := dial(t, startAlone(t, nil).Addr()), dial(t, startRedis(t))
	known := byName(ours.tree("CONFIG GET *"))
	for name, value := range byName(theirs.tree("CONFIG GET *")) {
		if _, ok := known[name]; !ok {
			t.Errorf("CONFIG GET lacks %s", name)
			continue
		}
		s, set := setting.Find(name), "CONFIG SET "+name+" "+strconv.Quote(value.Text)
		got := ours.do(set)
		switch {
		case s == nil: // an address or a file
			if !strings.HasSuffix(got, "can't set immutable config") {
				t.Errorf("%s: got %s", set, got)
			}
		case s.AtStart:
			if want := theirs.do(set); want == "OK" || got == "OK" {
				t.Errorf("%s: got %s, Redis %s", set, got, want)
			}
		case got != "OK":
			if s.Reason == "" || !strings.HasSuffix(got, s.Reason) {
				t.Errorf("%s: got %s", set, got)
			}
		case s.Reason == "":
			if back := byName(ours.tree("CONFIG GET " + name))[name].Text; back != value.Text {
				t.Errorf("%s reads back as %q", set, back)
			}
		}
	}
}
