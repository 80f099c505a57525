package journal

import (
	"bytes"
	"slices"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/stream"
)

// maxHeld bounds the search for the entries that a consumer has just claimed.
const maxHeld = 4096

func (d *change) stream() *stream.Stream { return d.after.Object.(*stream.Stream) }

// has reports whether one of the command's arguments from the position on is one of the words.
func (d *change) has(from int, words ...string) bool {
	return slices.ContainsFunc(d.Args[from:], func(arg []byte) bool {
		return slices.ContainsFunc(words, func(word string) bool { return resp.Is(arg, word) })
	})
}

// appended also serves the streams of feeds, so it does not look at the command.
func appended(d *change) bool {
	last, found := d.stream().Last()
	if !found {
		return false
	}
	args := [][]byte{last.ID.Append(nil)}
	for field, value := range last.Fields {
		args = append(args, field, value)
	}
	return d.do("xadd", args...) && (d.stream().Len() > d.before.length || d.trimToFirst())
}

func trimmed(d *change) bool { return !d.has(2, "delref", "acked") && d.trimToFirst() }

// trimToFirst names the new start, since where "~" stops depends on a server's layout.
func (d *change) trimToFirst() bool {
	first, found := d.stream().First()
	return found && d.do("xtrim", []byte("minid"), first.ID.Append(nil))
}

// delivered repeats an XREADGROUP, for the one stream and without blocking.
func delivered(d *change) bool {
	args, rest := [][]byte{[]byte("xreadgroup")}, d.Args[1:]
	for !resp.Is(rest[0], "streams") {
		taken := 2
		switch {
		case resp.Is(rest[0], "claim"):
			return false
		case resp.Is(rest[0], "group"):
			taken = 3
		case resp.Is(rest[0], "noack"):
			taken = 1
		}
		if !resp.Is(rest[0], "block") {
			args = append(args, rest[:taken]...)
		}
		if resp.Is(rest[0], "group") {
			// Redis makes the consumer only if it has something to give it.
			d.add([]byte("xgroup"), []byte("createconsumer"), d.key, rest[1], rest[2])
		}
		rest = rest[taken:]
	}
	keys, ids := rest[1:len(rest)/2+1], rest[len(rest)/2+1:]
	i := slices.IndexFunc(keys, func(key []byte) bool { return bytes.Equal(key, d.key) })
	return d.add(append(args, rest[0], d.key, ids[i])...)
}

// claimed gives the consumer all that it has been given at this moment. It gives up if an entry
// has stopped being pending or has become so, or if options may have changed more.
func claimed(d *change) bool {
	group, consumer := d.Args[2], d.Args[3]
	g := d.stream().Group(string(group))
	held, _ := g.Consumer(string(consumer))
	if d.has(5, "idle", "time", "lastid", "force") || held.Pending() > maxHeld ||
		d.stream().GroupCount() > maxGroups || measure(d.after).pending != d.before.pending {
		return false
	}
	d.add([]byte("xgroup"), []byte("createconsumer"), d.key, group, consumer)
	for p := range g.HeldFrom(string(consumer), stream.ID{}) {
		// To claim an entry that has been deleted would make it stop being pending.
		if p.Delivered != d.Now {
			continue
		}
		if _, exists := d.stream().Get(p.ID); exists {
			d.do("xclaim", group, consumer, []byte("0"), p.ID.Append(nil),
				[]byte("retrycount"), decimal(p.Deliveries), []byte("justid"))
		}
	}
	return true
}
