package fsm_test

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/fsm/internal/meta/journal"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace"
)

// mirrored is a machine with a journal, and the least of a mirror that follows it.
type mirrored struct {
	source, target *rig
	// index is the source's latest entry, and reached the latest that the target has heard of.
	index, reached uint64
	// frames counts those that have come, by name.
	frames map[string]int
}

func newMirrored(t *testing.T) *mirrored {
	m := &mirrored{source: newRig(t), target: newRig(t), frames: map[string]int{}}
	if m.source.machine.KeepJournal(epoch) {
		t.Fatal("a machine that has applied nothing knows its place")
	}
	m.apply(fsm.ConfigSetOp(fsmtest.Settings()))
	m.target.apply(fsm.ConfigSetOp(fsmtest.Settings()))
	m.source.machine.KeepJournal(epoch)
	m.reached = m.index
	return m
}

func (m *mirrored) apply(ops ...fsm.Op) {
	m.index++
	m.source.check(m.source.machine.Apply(&fsm.Entry{Index: m.index, Level: level.Newest, Time: m.source.now,
		Seed: uint64(m.source.now), Parts: []fsm.Part{{Payload: fsm.AppendPayload(nil, ops...)}}}))
}

func (m *mirrored) read(wanted []fsm.WantedKey) (frames [][]string) {
	var sent bytes.Buffer
	request := fsm.ChangeRequest{After: m.reached, Wanted: wanted}
	m.source.check(m.source.machine.Changes(request, m.source.now).Send(&sent))
	for in := bufio.NewReader(&sent); sent.Len()+in.Buffered() > 0; {
		reply, err := fsmtest.ReadReply(in)
		m.source.check(err)
		var frame []string
		for _, item := range reply.Items {
			frame = append(frame, item.Text)
		}
		frames = append(frames, frame)
		m.frames[frame[0]]++
	}
	return frames
}

// catchUp applies rounds to the target. An edit must succeed on a key that the target has not let die.
func (m *mirrored) catchUp() {
	m.target.now = m.source.now
	var wanted []fsm.WantedKey
	for complete := false; !complete || len(wanted) > 0; {
		var db int
		var editing string
		run := func(args ...string) string {
			o := op(args...)
			o.DB = db
			reply := m.target.run(o)
			if reply.Kind == '-' {
				m.target.t.Fatalf("%.80q: %s", args, reply.Text)
			}
			return reply.Text
		}
		skipping := false
		check := func() {
			if !skipping && run("exists", editing) == "0" {
				wanted, skipping = append(wanted, fsm.WantedKey{DB: db, Name: []byte(editing)}), true
			}
		}
		for _, f := range m.read(wanted) {
			if len(f) > 1 && f[0] != "do" {
				db, _ = strconv.Atoi(f[1])
			}
			switch f[0] {
			case "lost":
				m.source.t.Fatal("the journal has lost its start")
			case "begin":
				m.reached, _ = strconv.ParseUint(f[1], 10, 64)
				served, _ := strconv.Atoi(f[4])
				complete, wanted = f[2] == "1", wanted[served:]
			case "flush":
				run("flushdb")
			case "swap":
				run("swapdb", f[1], f[2])
			case "name":
				wanted = append(wanted, fsm.WantedKey{DB: db, Name: []byte(f[2])})
			case "gone":
				run("del", f[2])
			case "value":
				put := []string{"import", "put", f[2], f[3], f[6]}
				if f[4] == "0" {
					put = append(put, "more")
				}
				run(put...)
			case "edit":
				editing, skipping = f[2], false
				check()
			case "do":
				if !skipping {
					run(f[1:]...)
					check()
				}
			}
		}
	}
}

// payloads returns that of every live key, under a name that has its database and deadline too.
func (r *rig) payloads() map[string]string {
	var used []int
	r.machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
		for db := range keyspace.Databases {
			if keys.DB(db).Len() > 0 {
				used = append(used, db)
			}
		}
	})
	all, in := map[string]string{}, bufio.NewReader(nil)
	for _, db := range used {
		ask := func(args ...string) fsmtest.Reply {
			o := op(args...)
			o.DB = db
			raw, _, _ := r.read(false, o)
			in.Reset(bytes.NewReader(raw))
			reply, err := fsmtest.ReadReply(in)
			r.check(err)
			return reply
		}
		for _, key := range ask("keys", "*").Items {
			name := fmt.Sprintf("%d %.80q until %s", db, key.Text, ask("pexpiretime", key.Text).Text)
			all[name] = ask("dump", key.Text).Text
		}
	}
	return all
}

// meaning describes a payload, less the order of what has none and the times of deliveries.
func (r *rig) meaning(payload string) []string {
	var elements, rest []string
	if payload == "" {
		return nil
	}
	r.check(rdb.ReadPayload([]byte(payload), func(v *rdb.Value, _ bool) error {
		for e := range v.Elements {
			elements = append(elements,
				fmt.Sprintf("%q %v %q %d %v %q", e.Data, e.Score+0, e.Value, e.Deadline, e.ID, e.Pairs))
		}
		if v.Type == keyspace.Set || v.Type == keyspace.Hash {
			slices.Sort(elements)
		}
		s := v.Stream
		rest = append(rest, fmt.Sprint(v.Type, s.LastID, s.MaxDeletedID, s.EntriesAdded, s.Extras.Releases))
		for _, g := range s.Groups {
			rest = append(rest, fmt.Sprint(string(g.Name), g.LastID, g.EntriesRead, len(g.Consumers)))
			for _, p := range g.Pending {
				rest = append(rest, fmt.Sprint(p.ID, string(g.Consumers[p.Consumer].Name), p.Deliveries))
			}
		}
		return nil
	}))
	return append(elements, slices.Compact(rest)...)
}

func (m *mirrored) requireEqual(after any) {
	m.source.t.Helper()
	m.catchUp()
	source, target := m.source.payloads(), m.target.payloads()
	for _, side := range []map[string]string{source, target} {
		for key := range side {
			if source[key] == target[key] {
				continue
			}
			if want, got := m.source.meaning(source[key]), m.target.meaning(target[key]); !slices.Equal(want, got) {
				m.source.t.Fatalf("after %v, %s is\n%.2000s\nwant\n%.2000s",
					after, key, fmt.Sprint(got), fmt.Sprint(want))
			}
		}
	}
}

func TestJournalRepeatsEveryChange(t *testing.T) {
	defer func(size int64) { journal.LargeBytes = size }(journal.LargeBytes)
	journal.LargeBytes = 0
	seed, edits := *seedFlag, 0
	if seed == 0 {
		seed = 1
	}
	for _, family := range fsmtest.Families() {
		t.Run(family, func(t *testing.T) {
			m, untapped := newMirrored(t), newRig(t)
			untapped.apply(fsm.ConfigSetOp(fsmtest.Settings()))
			random, g := rand.New(rand.NewPCG(seed, 2)), fsmtest.New(seed, family, false)
			for range 150 {
				var commands []fsmtest.Command
				for range 1 + random.IntN(8) {
					m.source.now += keyspace.Millis(random.IntN(20))
					g.Now, untapped.now = int64(m.source.now), m.source.now
					c := g.Next()
					o := op(c.Args...)
					o.DB = c.DB
					var ops []fsm.Op
					if row, err := table.Resolve(o.Args); err == nil && row.Replicated() {
						ops, commands = append(ops, o), append(commands, c)
					}
					if random.IntN(4) == 0 {
						ops = append(ops, m.source.due()...)
					}
					m.apply(ops...)
					untapped.apply(ops...)
				}
				m.requireEqual(commands)
			}
			if m.source.digest() != untapped.digest() {
				t.Error("keeping a journal has changed the state")
			}
			edits += m.frames["do"]
		})
	}
	if edits < 200 {
		t.Errorf("only %d changes went as edits", edits)
	}
}

func TestJournalSendsLargeValuesInPiecesAndThenOnlyEdits(t *testing.T) {
	m := newMirrored(t)
	m.apply(op("eval", `
		for i = 1, 3000 do
			local text = string.rep('x', 100) .. i
			redis.call('rpush', 'list', text)
			redis.call('sadd', 'set', text)
			redis.call('zadd', 'zset', i, text)
			redis.call('hsetex', 'hash', 'px', 100 + i, 'fields', 1, i, text)
			redis.call('xadd', 'stream', i, 'f', text)
			redis.call('append', 'string', text)
		end`, "0"),
		op("xgroup", "create", "stream", "g", "0"), op("xreadgroup", "group", "g", "c", "streams", "stream", ">"),
		op("expire.feed", "add", "stream"), op("set", "timer", "x", "px", "50"))
	m.requireEqual("the first copy")
	if m.frames["value"] < 12 {
		t.Errorf("six large values came in %d pieces", m.frames["value"])
	}

	clear(m.frames)
	m.source.now += 200
	m.apply(m.source.due()...)
	for line := range strings.Lines(`rpush list a
		blpop none list 0
		sadd set a
		zincrby zset 2 a
		hincrby hash n 1
		xadd stream maxlen ~ 2000 * f v
		xreadgroup group g c block 0 streams stream >
		xack stream g 2999
		xautoclaim stream g other 0 2900 count 5
		setbit string 7 1
		pexpire list 5000`) {
		m.apply(op(strings.Fields(line)...))
	}
	m.requireEqual("small changes")
	if m.frames["value"] != 0 || m.frames["edit"] != 6 {
		t.Errorf("small changes came as %v", m.frames)
	}
}

func TestJournalIsBoundedAndSaysWhatItHasLost(t *testing.T) {
	m := newMirrored(t)
	write := func(entries int) {
		for i := range entries {
			m.apply(op("set", strings.Repeat("k", 100<<10)+strconv.Itoa(i%8), strconv.Itoa(int(m.index))))
		}
	}
	write(50)
	m.requireEqual("more than one round holds")
	if m.frames["begin"] < 3 {
		t.Errorf("5 MB of changes came in %d rounds", m.frames["begin"])
	}
	write(340)
	if got := m.read(nil); len(got) != 1 || !slices.Equal(got[0], []string{"lost", fmt.Sprint(m.index)}) {
		t.Errorf("after 34 MB of changes a round has %d frames, from %.40q", len(got), got[0])
	}

	gone := func() bool { return m.source.machine.Changes(fsm.ChangeRequest{After: m.index}, 0) == nil }
	m.source.now += 11 * 60 * 1000
	m.apply()
	if !gone() {
		t.Error("a journal has outlived its lease")
	}
	m.source.machine.KeepJournal(0)
	m.source.check(m.source.machine.Restore(bytes.NewReader(m.source.save(m.source.machine.Freeze()))))
	if !gone() || m.source.machine.KeepJournal(0) {
		t.Error("a journal, or the place in the log, has outlived a snapshot")
	}
}
