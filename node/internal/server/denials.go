package server

import (
	"slices"
	"sync"
	"time"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/resp"
)

const (
	deniedKept      = 128
	deniedNameBytes = 256
	// Equal denials within this time of each other are one entry.
	deniedTogether = time.Minute
)

// denials is ACL LOG's record.
type denials struct {
	mu      sync.Mutex
	entries []denied // newest first
	nextID  int64
}

type denied struct {
	acl.Denial
	context, client string
	id, count       int64
	first, last     time.Time
}

func (l *denials) add(c *session, d *acl.Denial) {
	clip := func(s string) string { return string([]byte(s[:min(len(s), deniedNameBytes)])) }
	now := time.Now()
	entry := denied{Denial: acl.Denial{User: clip(d.User), Reason: d.Reason, Object: clip(d.Object)},
		context: "toplevel", client: c.describe(), count: 1, first: now, last: now}
	if c.queued >= 0 {
		entry.context = "multi"
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.entries, func(e denied) bool {
		return e.Denial == entry.Denial && e.context == entry.context && now.Sub(e.last) < deniedTogether
	}); i >= 0 {
		entry.id, entry.count, entry.first = l.entries[i].id, l.entries[i].count+1, l.entries[i].first
		l.entries = slices.Delete(l.entries, i, i+1)
	} else {
		entry.id = l.nextID
		l.nextID++
	}
	l.entries = slices.Insert(l.entries[:min(len(l.entries), deniedKept-1)], 0, entry)
}

func aclLog(c *session, args [][]byte) (err error) {
	l, out, count := &c.srv.denials, c.reply(), int64(10)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case len(args) > 3:
		return subcommandSyntax(args)
	case len(args) == 3 && resp.Is(args[2], "reset"):
		l.entries = nil
		out.OK()
		return nil
	case len(args) == 3:
		count, err = resp.Int(args[2])
		if err != nil {
			return err
		}
	}
	entries := l.entries[:min(max(count, 0), int64(len(l.entries)))]
	out.Array(len(entries))
	for _, e := range entries {
		writeFields(out, field{"count", number(e.count)}, field{"reason", text(e.Reason)}, field{"context", text(e.context)},
			field{"object", text(e.Object)}, field{"username", text(e.User)},
			field{"age-seconds", func(out *resp.Writer) { out.Double(time.Since(e.last).Round(time.Millisecond).Seconds()) }},
			field{"client-info", text(e.client[:len(e.client)-1])}, field{"entry-id", number(e.id)},
			field{"timestamp-created", number(e.first.UnixMilli())}, field{"timestamp-last-updated", number(e.last.UnixMilli())})
	}
	return nil
}
