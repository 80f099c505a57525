package rdb

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/mayfly/mayfly/keyspace"
)

func describe(v *Value) string {
	text := v.Type.String() + " "
	for e := range v.Elements {
		switch v.Type {
		case keyspace.String:
			text += string(e.Data)
		case keyspace.ZSet:
			text += fmt.Sprintf("%s=%v,", e.Data, e.Score)
		case keyspace.Hash:
			text += fmt.Sprintf("%s=%s@%d,", e.Data, e.Value, e.Deadline)
		case keyspace.Stream:
			text += fmt.Sprintf("%v%s,", e.ID, e.Pairs)
		default:
			text += string(e.Data) + ","
		}
	}
	if s := v.Stream; v.Type == keyspace.Stream {
		text += fmt.Sprint(s.LastID, s.MaxDeletedID, s.EntriesAdded)
		for _, g := range s.Groups {
			text += fmt.Sprintf(" %s%v", g.Name, g.LastID)
			for _, p := range g.Pending {
				text += fmt.Sprintf(" %v>%s", p.ID, g.Consumers[p.Consumer].Name)
			}
		}
	}
	return text
}

// listing describes a file by key, and keeps each piece as a payload.
type listing struct {
	lines    map[string]string
	payloads [][]byte
}

func (l *listing) Piece(key *Key, piece *Value, _ bool) error {
	l.lines[fmt.Sprintf("%d %s@%d%s", key.DB, key.Name, key.Deadline, key.Channel)] += describe(piece)
	l.payloads = append(l.payloads, AppendPayload(nil, piece))
	return nil
}

func (l *listing) Function(code []byte) error {
	l.lines["function"], _, _ = strings.Cut(string(code), "\n")
	return nil
}

func (l *listing) Feed(db int, args [][]byte) error {
	l.lines["feed"] = fmt.Sprintf("%d %s", db, args)
	return nil
}

func list(file []byte) (*listing, error) {
	l := &listing{lines: map[string]string{}}
	_, err := ReadFile(bufio.NewReader(iotest.OneByteReader(bytes.NewReader(file))), l)
	return l, err
}

var servers = []string{"redis-7.0", "redis-8.0", "valkey-8.1"}

func fixture(t testing.TB, server string) []byte {
	file, err := os.ReadFile("testdata/" + server + ".rdb")
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestFilesOfRealServers(t *testing.T) {
	for _, server := range servers {
		want := map[string]string{
			"function":               "#!lua name=lib",
			"0 number@4102444800000": "string -70000",
			"0 compressed@0":         "string " + strings.Repeat("abc", 12),
			"0 list@0":               "list a,7,-300,70000,-9000000,5000000000,",
			"0 integers@0":           "set -5,",
			"0 words@0":              "set w,",
			"0 small-zset@0":         "zset a=-Inf,b=1.5,",
			"0 large-zset@0":         "zset longer=2.5,",
			"0 small-hash@0":         "hash f=1@0,",
			"0 large-hash@0":         "hash f=longer@0,",
			"0 small-timed@0":        "hash f=1@0,",
			"0 large-timed@0":        "hash f=longer@0,",
			"3 stream@0": "stream {1 5}[f a],{3 0}[g c h 4],{3 0} {2 0} 3 " +
				"group{2 0} {1 5}>reader {2 0}>reader",
		}
		if server == "redis-8.0" {
			want["0 small-timed@0"], want["0 large-timed@0"] = "hash f=1@4102444800001,", "hash f=longer@4102444800002,"
		}
		got, err := list(fixture(t, server))
		if diff := cmp.Diff(want, got.lines); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", server, err, diff)
		}
	}
}

func TestEveryCutAndFlipIsRefused(t *testing.T) {
	file := fixture(t, "redis-8.0")
	for i := range file {
		flipped := bytes.Clone(file)
		flipped[i] ^= 0x10
		for _, damaged := range [][]byte{file[:i], flipped} {
			if _, err := list(damaged); !errors.As(err, new(*FormatError)) {
				t.Fatalf("damage at %d gave %v", i, err)
			}
		}
	}
}

func unchecked(magic, records string) []byte {
	return []byte(magic + records + "\xff\x00\x00\x00\x00\x00\x00\x00\x00")
}

func str(s string) string { return string([]byte{byte(len(s))}) + s }

func zipped(count byte, items string) string {
	return str(string([]byte{byte(len(items) + 11), 0, 0, 0, 0, 0, 0, 0, count, 0}) + items + "\xff")
}

// No server at hand writes these, so they are made from the format's description.
func TestOldEncodings(t *testing.T) {
	items := zipped(7, "\x00\x01a"+"\x03\xf8"+"\x02\xfe\x80"+"\x03\xc0\xd4\xfe"+"\x04\xf0\x70\x11\x01"+
		"\xfe\x05\x00\x00\x00\xd0\x00\x00\x00\x80"+"\x0a\x40\x02bc")
	pair := zipped(2, "\x00\x01a\x03\x031.5")
	for record, want := range map[string]string{
		"\x0a\x01k" + items:                                  "list a,7,-128,-300,70000,-2147483648,bc,",
		"\x0e\x01k\x02" + pair + pair:                        "list a,1.5,a,1.5,",
		"\x0c\x01k" + pair:                                   "zset a=1.5,",
		"\x0d\x01k" + pair:                                   "hash a=1.5@0,",
		"\x09\x01k" + str("\x01\x01f\x02\x01vv?\xff"):        "hash f=vv@0,",
		"\x03\x01k\x02\x01a\x031.5\x01b\xfe":                 "zset a=1.5,b=+Inf,",
		"\x16\x01k\x02\x09\x01f\x01v\x00\x01g\x01w":          "hash f=v@9,g=w@0,",
		"\x0f\x01k\x00\x00\x05\x00\x01\x01g\x05\x00\x00\x00": "stream {5 0} {0 0} 0 g{5 0}",
	} {
		got, err := list(unchecked("REDIS0009", record))
		if err != nil || got.lines["0 k@0"] != want {
			t.Errorf("type %d gave %q, %v; want %q", record[0], got.lines, err, want)
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	const module = "\x81\x45\xe2\x52\x38\xdf\x91\x2c\x04"
	for want, file := range map[string][]byte{
		"in encoding 4, which Mayfly does not read (at offset 21)": unchecked("REDIS0012", "\x07\x01k"+module),
		"data of the module type ReJSON-RL":                        unchecked("REDIS0012", "\xf7"+module),
		"type 26, which Mayfly does not know":                      unchecked("REDIS0013", "\x00\x01k\x01v\x1a"),
		"type 23, which":                                           unchecked("VALKEY080", "\x17"),
		"database 256":                                             unchecked("REDIS0012", "\xfe\x41\x00"),
		"not an RDB file":                                          []byte("*1\r\n$4\r\nPING\r\n"),
	} {
		if _, err := list(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if got, err := list(unchecked("REDIS0099", "\x00\x01k\x01v")); err != nil || got.lines["0 k@0"] != "string v" {
		t.Errorf("a newer version of known types gave %v, %v", got.lines, err)
	}
}

func sealed(body []byte) []byte {
	o := output{buf: bytes.Clone(body)}
	return o.seal(0, NewestVersion)
}

func TestFalseLengthsAllocateLittle(t *testing.T) {
	huge := string(binary.BigEndian.AppendUint32([]byte{0x80}, maxStringBytes))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for kind := range byte(len(valueTypes)) {
		for _, body := range []string{huge + "x", "\x01" + huge + "x", "\xc3\x02" + huge + "\x00x"} {
			if ReadPayload(sealed(append([]byte{kind}, body...)), func(*Value, bool) error { return nil }) == nil &&
				body[0] != 1 {
				t.Errorf("type %d took %q", kind, body)
			}
		}
	}
	runtime.ReadMemStats(&after)
	if after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestWhatOnlyMayflyHasSurvivesTheOldestVersion(t *testing.T) {
	v := &Value{Type: keyspace.Stream, Len: 1,
		Elements: slices.Values([]Element{{ID: ID{1, 1}, Pairs: [][]byte{{'f'}, {'v'}}}}),
		Stream: Stream{LastID: ID{4, 0}, MaxDeletedID: ID{4, 0}, EntriesAdded: 9,
			Groups: []Group{{Name: []byte("g"), EntriesRead: -1, Consumers: []Consumer{{[]byte("c"), 7, -1}}}}}}
	var file bytes.Buffer
	w := NewWriter(&file, OldestVersion)
	if w.Function(nil) == nil || w.Key(&Key{}, &Value{Type: keyspace.Hash, FieldDeadline: 1}) == nil {
		t.Error("version 9 took a function or a field TTL")
	}
	err := errors.Join(w.Key(&Key{2, []byte("k"), 5, []byte("ch")}, v), w.Feed(1, [][]byte{{'s'}}), w.Close())
	if err != nil {
		t.Fatal(err)
	}
	got, err := list(file.Bytes())
	if err != nil || got.lines["2 k@5ch"] != describe(v) || got.lines["feed"] != "1 [s]" ||
		!bytes.Equal(got.payloads[0], AppendPayload(nil, v)) {
		t.Errorf("got %q, %v", got.lines, err)
	}
}

// Whatever is read must be written as a payload that can be read.
func FuzzReadFile(f *testing.F) {
	for _, server := range servers {
		f.Add(fixture(f, server))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		l, _ := list(file)
		for _, payload := range l.payloads {
			if err := ReadPayload(payload, func(*Value, bool) error { return nil }); err != nil || !Intact(payload) {
				t.Fatalf("%q: %v", payload, err)
			}
		}
	})
}

func TestValkeyFieldDeadlines(t *testing.T) {
	const never, later = "\xff\xff\xff\xff\xff\xff\xff\xff", "\x00\x00\x00\x00\x00\x02\x00\x00"
	got, err := list(unchecked("VALKEY080", "\x16"+str("h")+"\x02"+str("a")+str("1")+never+str("b")+str("2")+later))
	want, _ := list(unchecked("REDIS0012",
		"\x18"+str("h")+later+"\x02\x00"+str("a")+str("1")+"\x01"+str("b")+str("2")))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestAStreamWhoseLengthIsOffIsReadFromLevelTwo(t *testing.T) {
	entry := Element{ID: ID{Ms: 1}, Pairs: [][]byte{[]byte("f"), []byte("v")}}
	payload := AppendPayload(nil, &Value{Type: keyspace.Stream, Len: 5,
		Stream:   Stream{LastID: entry.ID, EntriesAdded: 5},
		Elements: func(yield func(Element) bool) { yield(entry) }})
	entries := 0
	count := func(piece *Value, _ bool) error {
		entries += piece.Len
		return nil
	}
	if err := ReadPayload(payload, count); err != nil || entries != 1 {
		t.Errorf("got %d entries and %v", entries, err)
	}
	if ReadPayloadAtLevelOne(payload, count) == nil {
		t.Error("level 1 accepted it")
	}
}
