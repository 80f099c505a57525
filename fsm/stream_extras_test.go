package fsm_test

import (
	"bufio"
	"bytes"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/fsm/resp"
)

// fillWithExtras makes a stream with more receipts and released entries than fit in one piece. They
// are released in another order than that of their IDs.
const fillWithExtras = `
redis.call('xgroup', 'create', 's', 'g', '0', 'mkstream')
local ids = {}
for i = 1, 9000 do ids[i] = redis.call('xadd', 's', 'idmp', 'p' .. i % 100, i, '*', 'f', 'v') end
redis.call('xreadgroup', 'group', 'g', 'ann', 'streams', 's', '>')
for i = 9000, 10, -1 do redis.call('xnack', 's', 'g', 'fail', 'ids', 1, ids[i]) end`

// pieceImporter stores a file's one key as "imported", as mayfly import does.
type pieceImporter struct {
	rdb.Visitor
	*rig
}

func (p pieceImporter) Piece(_ *rdb.Key, piece *rdb.Value, first bool) error {
	args := []string{"IMPORT", "PUT", "imported", "0", string(rdb.AppendPayload(nil, piece))}
	if !first {
		args = append(args, "MORE")
	}
	p.expect("OK", args...)
	return nil
}

func TestReleasesAndReceiptsSurviveDumpsAndBackups(t *testing.T) {
	r := newRig(t)
	r.expect("(nil)", "EVAL", fillWithExtras, "0")
	backup, _ := r.machine.Backup(r.now)
	defer backup.Release()
	var file bytes.Buffer
	_, err := backup.Plan(0)
	r.check(err)
	r.check(backup.Save(&file))
	_, err = rdb.ReadFile(bufio.NewReader(&file), pieceImporter{rig: r})
	r.check(err)
	r.expect("OK", "RESTORE", "restored", "0", r.run(op("DUMP", "s")).Text)

	behaviour := func(key string) string {
		return r.run(op("XINFO", "STREAM", key, "FULL", "COUNT", "20")).String() +
			r.run(op("XADD", key, "IDMP", "p7", "8907", "*", "f", "v")).String() +
			r.run(op("XREADGROUP", "GROUP", "g", "bob", "CLAIM", "1", "STREAMS", key, ">")).Items[0].Items[1].String()
	}
	want := behaviour("s")
	for _, key := range []string{"restored", "imported"} {
		if got := behaviour(key); got != want {
			t.Errorf("the %s stream gives\n%.2000s\nwant\n%.2000s", key, got, want)
		}
	}
}

// The replies are those of the first release.
func TestNewerOptionsWaitForLevelTwo(t *testing.T) {
	const syntax, badID = "-ERR syntax error", "-ERR Invalid stream ID"
	r := newRig(t)
	atLevelOne := func(args ...string) string {
		var out resp.Writer
		part := fsm.Part{Payload: fsm.AppendPayload(nil, op(args...)), Client: r, Out: &out}
		r.check(r.machine.Apply(&fsm.Entry{Level: level.One, Time: r.now, Parts: []fsm.Part{part}}))
		return string(out.Buf)
	}
	for command, want := range map[string]string{
		"SET k v IFNE a": syntax, "DELEX k IFDEQ a": syntax, "BITOP ONE k a": syntax, "BITOP DIFF k a": syntax,
		"XTRIM s MAXLEN 1 ACKED": syntax, "XREADGROUP GROUP g c CLAIM 1 STREAMS s >": syntax,
		"XADD s KEEPREF * f v": badID, "XADD s IDMP p 1 * f v": badID,
	} {
		if got := atLevelOne(strings.Fields(command)...); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
	atLevelOne("SET", "dead", "v", "PXAT", "1")
	atLevelOne(strings.Fields("XREADGROUP GROUP g c CLAIM 1 STREAMS dead >")...)
	if got := atLevelOne("DBSIZE"); got != ":1\r\n" {
		t.Errorf("an option that level 1 does not know led to a key: DBSIZE gives %q", got)
	}
	newer := newRig(t)
	newer.apply(op("XADD", "s", "IDMP", "p", "1", "*", "f", "v"))
	atLevelOne("RESTORE", "s", "0", newer.run(op("DUMP", "s")).Text)
	if info := atLevelOne("XINFO", "STREAM", "s"); !strings.Contains(info, "length") || strings.Contains(info, "idmp") {
		t.Errorf("a stream restored at level 1 gives %q", info)
	}
}
