package fsm_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc64"
	"runtime"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/fsm/resp"
)

const oom = "(error) OOM command not allowed when used memory > 'maxmemory'."

// countOnes runs a command on the items from up to to, and counts the replies that are 1.
func (r *rig) countOnes(name, key string, from, to int) (ones int) {
	args := []string{name, key}
	for i := from; i < to; i++ {
		args = append(args, fmt.Sprint("item:", i))
	}
	for _, reply := range r.run(op(args...)).Items {
		if reply.Text == "1" {
			ones++
		}
	}
	return ones
}

func TestAScalingFilterKeepsItsRateAndItsItems(t *testing.T) {
	const tries = 100_000
	r := newRig(t)
	for _, c := range []struct {
		rate                float64
		capacity, expansion int
	}{{0.01, 100, 2}, {0.01, 5000, 2}, {0.001, 1000, 2}, {0.1, 1000, 1}, {0.25, 300, 4}} {
		key, items := fmt.Sprint(c), 10*c.capacity
		r.expect("OK", "BF.RESERVE", key, fmt.Sprint(c.rate), fmt.Sprint(c.capacity),
			"EXPANSION", fmt.Sprint(c.expansion))
		r.expect(fmt.Sprint("(integer) ", r.countOnes("BF.MADD", key, 0, items)), "BF.CARD", key)
		r.restart()
		found, wrong := r.countOnes("BF.MEXISTS", key, 0, items), r.countOnes("BF.MEXISTS", key, items, items+tries)
		t.Logf("%s: %.2f of the rate", key, float64(wrong)/tries/c.rate)
		if found != items || float64(wrong) > c.rate*tries {
			t.Errorf("%s found %d of %d items, and %d of %d others", key, found, items, wrong, tries)
		}
	}
}

// sealed adds a payload's version and checksum.
func sealed(body []byte) string {
	payload := append(body, rdb.NewestVersion, 0)
	sum := ^crc64.Update(^uint64(0), crc64.MakeTable(0x95AC9329AC4BC9B5), payload)
	return string(binary.LittleEndian.AppendUint64(payload, sum))
}

// compressedZeros returns a string of n zeros in LZF, as Redis would write it.
func compressedZeros(n int) []byte {
	const longestCopy = 264
	data := bytes.Repeat([]byte{0, 0}, 1+(n-1)%longestCopy)
	data = append(data, bytes.Repeat([]byte{0xe0, 0xff, 0}, (n-1)/longestCopy)...)
	text := binary.BigEndian.AppendUint32([]byte{0xc3, 0x80}, uint32(len(data)))
	return append(binary.BigEndian.AppendUint32(append(text, 0x80), uint32(n)), data...)
}

// compressedFilter compresses the payload of a large, empty filter with one layer.
func compressedFilter(payload string) string {
	const lengthBytes, footerBytes = 5, 10
	start := strings.Index(payload, "\x05\x80") + 1
	n := int(binary.BigEndian.Uint32([]byte(payload[start+1 : start+lengthBytes])))
	body := append([]byte(payload[:start]), compressedZeros(n)...)
	return sealed(append(body, payload[start+lengthBytes+n:len(payload)-footerBytes]...))
}

// These payloads are of a document and of a packed set. Neither is sound, which shows only once it is expanded.
func TestExpandingAPayloadIsMetered(t *testing.T) {
	r := newRig(t)
	r.configure("command-work-limit", "1000000")
	for _, start := range []string{"\x07\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03\x05", "\x14"} {
		payload := sealed(append([]byte(start), compressedZeros(10<<20)...))
		if got := r.run(op("RESTORE", "k", "0", payload)).Text; !strings.Contains(got, "command-work-limit") {
			t.Errorf("%q gave %s", start, got)
		}
	}
}

func TestOneCommandCannotFillManyDocumentsPastMaxmemory(t *testing.T) {
	r := newRig(t)
	r.configure("maxmemory", "1mb")
	r.configure("maxmemory-policy", "noeviction")
	zeros, long := "["+strings.Repeat("0,", 999)+"0]", `"`+strings.Repeat("x", 30_000)+`"`
	args := []string{"JSON.MSET"}
	for _, key := range []string{"a", "b", "c"} {
		args = append(args, key, "$", zeros, key, "$[*]", long)
	}
	r.expect(oom, args...)
	r.expect("(integer) 0", "DBSIZE")
	r.configure("maxmemory", "1gb")
	r.expect("OK", args...)
}

func TestAFilterPastMaxmemoryIsNeverAllocated(t *testing.T) {
	r := newRig(t)
	r.expect("OK", "BF.RESERVE", "source", "0.01", "10000000")
	header, payload := r.run(op("BF.SCANDUMP", "source", "0")).Items[1].Text, r.run(op("DUMP", "source")).Text
	compressed := compressedFilter(payload)
	r.expect("OK", "RESTORE", "source", "0", compressed, "REPLACE")
	if r.run(op("DUMP", "source")).Text != payload {
		t.Error("the compressed payload gave another filter")
	}
	r.expect("(integer) 1", "DEL", "source")
	for _, policy := range []string{"noeviction", "allkeys-lru", "volatile-lru"} {
		r.apply(fsm.ConfigSetOp(map[string]string{"maxmemory": "1mb", "maxmemory-policy": policy}))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r.expect(oom, "BF.RESERVE", "f", "0.01", "100000000")
		r.expect(oom, "BF.INSERT", "f", "CAPACITY", "100000000", "ITEMS", "a")
		r.expect(oom, "BF.LOADCHUNK", "f", "1", header)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 {
			t.Errorf("%s: allocated %d bytes", policy, allocated)
		}
		r.expect(oom, "RESTORE", "f", "0", payload)
		runtime.ReadMemStats(&before)
		r.expect(oom, "RESTORE", "f", "0", compressed)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > uint64(len(payload)/4) {
			t.Errorf("%s: a compressed payload allocated %d bytes", policy, allocated)
		}

		// Nor is a further layer, and the items so far stay.
		r.expect("OK", "BF.RESERVE", "f", "0.01", "100", "EXPANSION", "30000")
		r.countOnes("BF.MADD", "f", 0, 200)
		r.expect(oom, "BF.ADD", "f", "one more")
		r.expect("(integer) 100", "BF.CARD", "f")
		r.expect("(integer) 1", "DEL", "f")
	}
}

func TestDocumentsAndFiltersSurviveDumpsAndBackups(t *testing.T) {
	for _, fill := range [][]string{
		{"JSON.SET", "k", "$", `{"b":1.0,"a":[18446744073709551615,"é"]}`},
		{"JSON.SET", "k", "$", "[" + strings.Repeat(`{"n":1},`, 50_000) + "null]"},
		{"BF.INSERT", "k", "CAPACITY", "1", "ITEMS", "a", "b", "c", "d"},
		// An import takes this one in pieces, and leaves out those with no bit set.
		{"BF.INSERT", "k", "CAPACITY", "3000000", "NONSCALING", "ITEMS", "a"},
	} {
		r := newRig(t)
		r.run(op(fill...))
		backup, _ := r.machine.Backup(r.now)
		var file bytes.Buffer
		size, err := backup.Plan(0)
		r.check(err)
		r.check(backup.Save(&file))
		backup.Release()
		if int64(file.Len()) != size {
			t.Errorf("planned %d bytes, and saved %d", size, file.Len())
		}
		_, err = rdb.ReadFile(bufio.NewReader(&file), pieceImporter{rig: r})
		r.check(err)
		want := r.run(op("DUMP", "k")).Text
		r.expect("OK", "RESTORE", "restored", "0", want)
		r.expect("(integer) 1", "COPY", "k", "copied")
		r.restart()
		for _, key := range []string{"imported", "restored", "copied"} {
			if got := r.run(op("DUMP", key)).Text; got != want || len(got) < 30 {
				t.Errorf("%.40q: the %s value differs", fill, key)
			}
		}
	}
}

func TestAFilterIsCopiedByItsChunks(t *testing.T) {
	r := newRig(t)
	r.countOnes("BF.MADD", "from", 0, 1000)
	for chunk := r.run(op("BF.SCANDUMP", "from", "0")).Items; chunk[0].Text != "0"; {
		r.expect("OK", "BF.LOADCHUNK", "to", chunk[0].Text, chunk[1].Text)
		chunk = r.run(op("BF.SCANDUMP", "from", chunk[0].Text)).Items
	}
	same := r.run(op("DUMP", "to")).Text == r.run(op("DUMP", "from")).Text
	if !same || r.countOnes("BF.MEXISTS", "to", 0, 1000) != 1000 {
		t.Error("the copy differs")
	}
}

// A member of the first release would refuse these payloads, so every node must.
func TestLevelOneRestoresNeitherType(t *testing.T) {
	r := newRig(t)
	r.apply(op("JSON.SET", "document", "$", "{}"), op("BF.ADD", "filter", "a"))
	for _, key := range []string{"document", "filter"} {
		var out resp.Writer
		restore := fsm.AppendPayload(nil, op("RESTORE", "k", "0", r.run(op("DUMP", key)).Text))
		entry := fsm.Entry{Level: level.One, Time: r.now, Parts: []fsm.Part{{Payload: restore, Client: r, Out: &out}}}
		r.check(fsm.New(fsm.Options{}).Apply(&entry))
		if string(out.Buf) != "-ERR Bad data format\r\n" {
			t.Errorf("a %s gave %q", key, out.Buf)
		}
	}
}

func TestFeedsRecordDocumentsAndFilters(t *testing.T) {
	c := follow(newRig(t), "feed", "EVENTS", "json.set,json.del,bf.add", "VALUES")
	c.after("JSON.SET d $ [1.50]", "event json.set seq 1 key d type ReJSON-RL value [1.5]")
	c.after("JSON.DEL d $[0]", "event json.del seq 2 key d type none")
	c.after("BF.ADD f a; BF.ADD f a", `event bf.add seq 3 key f type MBbloom-- value {"capacity":100,"items":1}`)
}
