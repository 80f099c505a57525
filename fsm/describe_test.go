package fsm_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
)

func TestDescriptionsNameCommandsAndKeysAndNothingElse(t *testing.T) {
	var ops []fsm.Op
	for _, line := range []string{
		"set a secret", "MSET b secret c\x1b[2J secret", "set " + strings.Repeat("k", 129) + " secret",
		"eval return(1) 1 d secret", "fcall f 0 secret", "xgroup create e secret $", "newer secret",
	} {
		ops = append(ops, fsm.Op{DB: 2, User: "secret", Args: bytes.Fields([]byte(line))})
	}
	ops = append(ops, fsm.ConfigSetOp(map[string]string{"requirepass": "secret"}))
	payload := append(fsm.AppendPayload(nil, ops...), 0xff)

	const script = "EVAL (script 930269f31393d0be681588b6ab08dccee7d6bb67)"
	want := []string{
		`db 2: SET "a"`, `db 2: MSET "b" "c\x1b[2J"`, `db 2: SET "` + strings.Repeat("k", 128) + `"...`,
		`db 2: ` + script + ` "d"`, `db 2: FCALL (function "f")`, `db 2: XGROUP CREATE "e"`, `db 2: "newer"`,
		`db 0: MAYFLY.CONFIG-SET`, "malformed command in the entry",
	}
	if got := fsm.Describe(payload); !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	summary := `SET x2, MSET, ` + script + `, FCALL (function "f"), XGROUP CREATE, "newer", ` +
		`MAYFLY.CONFIG-SET, (unreadable)`
	if got := fsm.Summarize([][]byte{payload}); got != summary {
		t.Errorf("got %s\nwant %s", got, summary)
	}
}
