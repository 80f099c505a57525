package importer

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/mayfly/mayfly/fsm/resp"
)

// A write keeps its key, and a SET its value and no deadline that could pass during the import.
func FuzzHeldDeadline(f *testing.F) {
	for _, line := range []string{"PEXPIRE k 5 GT", "SETEX k 5 v", "SET k v NX EX 5", "SET k v IFEQ px KEEPTTL",
		"HPEXPIREAT k 5 FIELDS 1 f", "HSETEX k PX 5 FIELDS 1 ex 7", "GETEX k EXAT 5", "DEL k"} {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		args := bytes.Fields(line)
		got := withHeldDeadline(args, 1_800_000_000_000)
		if !reflect.DeepEqual(args, bytes.Fields(line)) || len(args) > 1 && !bytes.Equal(got[1], args[1]) {
			t.Fatalf("%q became %q, and is now %q", line, got, args)
		}
		if len(args) < 3 || lower(args[0]) != "set" {
			return
		}
		deadline, _ := resp.ParseInt(got[len(got)-1])
		if !bytes.Equal(got[2], args[2]) || len(got) > 4 && deadline < holdSpan {
			t.Errorf("%q became %q", line, got)
		}
	})
}
