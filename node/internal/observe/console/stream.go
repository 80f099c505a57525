package console

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/node/internal/observe/spell"
)

// The most that is shown of a stream's groups, and of an entry's fields.
const (
	groupsShown = 100
	fieldsShown = 32
)

func (s *Session) viewStream(page Page, v *View) error {
	if groups := s.groups(page.Key); len(groups.Rows) > 0 {
		v.Tables = append(v.Tables, groups)
	}
	read, err := s.do("XREVRANGE", page.Key, cmp.Or(page.Cursor, "+"), "-", "COUNT", strconv.Itoa(pageRows+1))
	t := newTable("Entries, newest first", "ID", "Fields")
	for i, entry := range read.items {
		if i == pageRows {
			v.Next = entry.item(0).text
			break
		}
		var lines []string
		for j, field := range pairs(entry.item(1)) {
			if j == fieldsShown {
				lines = append(lines, spell.CutMark)
				break
			}
			lines = append(lines, cell(field[0])+": "+cell(field[1]))
		}
		t.add(entry.item(0).text, strings.Join(lines, "\n"))
	}
	v.Tables = append(v.Tables, t)
	return err
}

func (s *Session) groups(stream string) Table {
	t := newTable("Consumer groups", "Group", "Lag", "Pending", "Consumers", "Last delivered")
	groups, _ := s.optional("XINFO", "GROUPS", stream)
	for _, g := range groups.items[:min(len(groups.items), groupsShown)] {
		// Deletions can leave a group's lag unknown.
		t.add(cell(g.field("name")), cmp.Or(g.field("lag").text, "unknown"), g.field("pending").text,
			g.field("consumers").text, g.field("last-delivered-id").text)
	}
	return t
}

// Feed is a change feed or an expiry feed.
type Feed struct {
	Stream string `json:"stream"`
	// Command is FEED or EXPIRE.FEED.
	Command string `json:"command"`
	Match   string `json:"match"`
	Events  string `json:"events"`
	MaxLen  int64  `json:"maxlen"`
	Dropped int64  `json:"dropped"`
	Length  *int64 `json:"length"`
	Groups  Table  `json:"groups"`
}

// Feeds lists those of the session's database. It fails only if neither kind can be listed.
func (s *Session) Feeds() ([]Feed, error) {
	feeds, listed := []Feed{}, false
	var failure error
	for _, command := range []string{"FEED", "EXPIRE.FEED"} {
		list, err := s.do(command, "LIST")
		listed, failure = listed || err == nil, cmp.Or(err, failure)
		for _, f := range list.items {
			stream := f.field("stream").text
			feeds = append(feeds, Feed{Stream: spell.Name(stream), Command: command,
				Match: spell.Name(f.field("match").text), Events: cmp.Or(f.field("events").text, "expired"),
				MaxLen: f.field("maxlen").number(), Dropped: f.field("dropped").number(),
				Length: s.optionalNumber("XLEN", stream), Groups: s.groups(stream)})
		}
	}
	if !listed {
		return nil, failure
	}
	return feeds, nil
}
