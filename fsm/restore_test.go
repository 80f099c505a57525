package fsm_test

import (
	"bufio"
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/rdb"
)

// payloadSeeds adds each value of a file to a fuzz corpus, less its footer.
type payloadSeeds struct{ f *testing.F }

func (s payloadSeeds) Piece(_ *rdb.Key, piece *rdb.Value, _ bool) error {
	payload := rdb.AppendPayload(nil, piece)
	s.f.Add(payload[:len(payload)-10])
	return nil
}

func (payloadSeeds) Function([]byte) error    { return nil }
func (payloadSeeds) Feed(int, [][]byte) error { return nil }

// Whatever RESTORE accepts must survive a snapshot and a backup.
func FuzzRestore(f *testing.F) {
	file, err := os.ReadFile("rdb/testdata/redis-8.0.rdb")
	if err == nil {
		_, err = rdb.ReadFile(bufio.NewReader(bytes.NewReader(file)), payloadSeeds{f})
	}
	if err != nil {
		f.Fatal(err)
	}
	r := newRig(f)
	r.apply(op("JSON.SET", "document", "$", `{"a":[1,2.5]}`))
	r.apply(op("BF.INSERT", "filter", "CAPACITY", "1", "ITEMS", "a", "b"))
	for _, key := range []string{"document", "filter"} {
		payload := r.run(op("DUMP", key)).Text
		f.Add([]byte(payload[:len(payload)-10]))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		payload := []byte(sealed(bytes.Clone(body)))
		if !rdb.Intact(payload) {
			t.Fatal("the checksum would stop every input")
		}
		var ops []fsm.Op
		for _, line := range []string{"RESTORE k 0 ?", "IMPORT PUT k 0 ? MORE", "DUMP k"} {
			args := bytes.Fields([]byte(line))
			if at := strings.Index(line, "?"); at >= 0 {
				args[strings.Count(line[:at], " ")] = payload
			}
			ops = append(ops, fsm.Op{Args: args})
		}
		m := fsm.New(fsm.Options{})
		entry := fsm.Entry{Level: level.Newest, Time: 1, Parts: []fsm.Part{{Payload: fsm.AppendPayload(nil, ops...)}}}
		if err := m.Apply(&entry); err != nil {
			t.Fatal(err)
		}
		var saved bytes.Buffer
		frozen := m.Freeze()
		defer frozen.Release()
		if err := frozen.Save(&saved); err != nil {
			t.Fatal(err)
		}
		if err := m.Restore(&saved); err != nil {
			t.Fatal(err)
		}
		backup, _ := m.Backup(0)
		defer backup.Release()
		if size, err := backup.Plan(0); err != nil || backup.Save(&saved) != nil || int64(saved.Len()) != size {
			t.Fatalf("planned %d bytes and saved %d: %v", size, saved.Len(), err)
		}
	})
}
