package rdb_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/fsm/shard"
	"github.com/mayfly/mayfly/keyspace"
)

// partOf writes a part with a feed for each word that starts with +, and a large key for each other one.
func partOf(t *testing.T, label rdb.Part, db int, words string) []byte {
	var file bytes.Buffer
	w := rdb.NewWriter(&file, rdb.OldestVersion)
	err := w.Part(&label)
	for word := range strings.FieldsSeq(words) {
		if stream, isFeed := strings.CutPrefix(word, "+"); isFeed {
			err = errors.Join(err, w.Feed(db, [][]byte{[]byte(stream)}))
			continue
		}
		text := make([]byte, 300<<10) // more than one turn takes
		v := &rdb.Value{Type: keyspace.String, Len: len(text), Elements: slices.Values([]rdb.Element{{Data: text}})}
		err = errors.Join(err, w.Key(&rdb.Key{DB: db, Name: []byte(word), Deadline: 7, Channel: []byte(word)}, v))
	}
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func mergeParts(to io.Writer, parts ...[]byte) error {
	var files []*bufio.Reader
	for _, part := range parts {
		files = append(files, bufio.NewReader(bytes.NewReader(part)))
	}
	m, err := rdb.NewMerger(files)
	if err != nil {
		return err
	}
	return m.Merge(to)
}

// recordOrder lists a file's records.
type recordOrder []string

func (o *recordOrder) Piece(key *rdb.Key, _ *rdb.Value, first bool) error {
	if first {
		*o = append(*o, fmt.Sprintf("%d:%s:%d:%s", key.DB, key.Name, key.Deadline, key.Channel))
	}
	return nil
}

func (*recordOrder) Function([]byte) error { return nil }

func (o *recordOrder) Feed(db int, args [][]byte) error {
	*o = append(*o, fmt.Sprintf("%d:+%s", db, args[0]))
	return nil
}

func TestPartsAreMergedInTurnsBetweenTheirFeeds(t *testing.T) {
	low, high := shard.Range(0, 99), shard.Range(100, shard.Slots-1)
	main := partOf(t, rdb.Part{Family: "f", Shard: shard.Main, Slots: low}, 3, "a +late")
	b := partOf(t, rdb.Part{Family: "f", Shard: "b", Slots: high}, 0, "+early b c")
	keyless := partOf(t, rdb.Part{Family: "f", Shard: "c"}, 0, "+alone")
	var merged bytes.Buffer
	if err := mergeParts(&merged, keyless, b, main); err != nil {
		t.Fatal(err)
	}
	var order recordOrder
	header, err := rdb.ReadFile(bufio.NewReader(&merged), &order)
	const want = "0:+early 0:b:7:b 3:a:7:a 0:c:7:c 0:+alone 3:+late"
	if got := strings.Join(order, " "); got != want || header.Part != nil || err != nil {
		t.Errorf("got %s with the label %v (%v), want %s", got, header.Part, err, want)
	}

	damaged := slices.Clone(b)
	damaged[len(damaged)/2]++
	for cause, parts := range map[string][][]byte{
		`the shard "b": the checksum`: {main, damaged},
		"cut short":                   {main, b[:len(b)-1]},
		"none has the slots 100-":     {main, keyless},
		"different clusters":          {main, partOf(t, rdb.Part{Family: "g", Shard: "b", Slots: high}, 0, "")},
		"two have the slots 0-99":     {main, b, partOf(t, rdb.Part{Family: "f", Shard: "c", Slots: low}, 0, "")},
		"the shard main is missing":   {b, partOf(t, rdb.Part{Family: "f", Shard: "c", Slots: low}, 0, "")},
	} {
		if err := mergeParts(io.Discard, parts...); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
