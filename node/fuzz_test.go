package node_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/admin"
	"github.com/mayfly/mayfly/node/internal/observe"
	"github.com/mayfly/mayfly/node/internal/replica"
	"github.com/mayfly/mayfly/node/internal/session"
)

// unfuzzed commands are meant to wait, to end or take over the connection, or to
// change the node for the inputs that follow. Rules and settings have targets of
// their own.
var unfuzzed = []string{"wait", "waitaof", "client|pause", "quit", "shutdown", "sync", "psync", "replconf",
	"acl|setuser", "acl|deluser", "config|set", "mayfly|remove", "mirror|read"}

// nodeCommands declares the commands as a node does, and starts nothing.
func nodeCommands(t testing.TB) []command.Spec {
	r, err := replica.New(replica.Options{})
	must(t, err)
	sessions := session.NewServer(r, session.Options{})
	admin.Register(r, sessions, admin.Options{})
	observe.New(r, sessions, observe.Options{})
	return sessions.NodeCommands()
}

// ownCommands returns those of the commands in a pipeline that the node serves itself.
func ownCommands(own *command.Table[struct{}], pipeline []byte) (lines []string) {
	for line := range bytes.SplitSeq(pipeline, []byte(" ; ")) {
		words, _ := resp.SplitLine(line)
		if len(words) == 0 {
			continue
		}
		row, err := own.Resolve(words)
		if err != nil || slices.Contains(unfuzzed, row.Name) {
			continue
		}
		// CLIENT KILL spares its own connection unless told otherwise.
		if !slices.ContainsFunc(words, func(word []byte) bool { return bytes.EqualFold(word, []byte("skipme")) }) {
			lines = append(lines, string(line))
		}
	}
	return lines
}

// Whatever their arguments, the node's own commands leave the connection open,
// with its replies whole. A panic would close it.
func FuzzOwnCommands(f *testing.F) {
	own := new(command.Table[struct{}])
	for _, spec := range nodeCommands(f) {
		own.Add(spec, struct{}{})
	}
	paths, err := filepath.Glob("testdata/*.txt")
	must(f, err)
	for _, path := range paths {
		transcript, err := os.ReadFile(path)
		must(f, err)
		for line := range strings.Lines(string(transcript)) {
			if strings.HasPrefix(line[1:], "> ") && len(ownCommands(own, []byte(line[3:]))) > 0 {
				f.Add([]byte(line[3:]))
			}
		}
	}
	f.Add([]byte("SLOWLOG GET -1 ; LATENCY HISTORY command ; LATENCY HISTOGRAM client ; " +
		"INFO server all ; LOLWUT VERSION 5"))
	f.Add([]byte("COMMAND GETKEYSANDFLAGS EVAL s 2 a b ; COMMAND GETKEYS XREAD COUNT 1 STREAMS a 0 ; " +
		"COMMAND GETKEYS SORT a STORE b"))
	f.Add([]byte("ACL GENPASS 4096 ; ACL LOG 1 ; ACL DRYRUN default ZUNIONSTORE d 2 a b ; " +
		"CLIENT KILL TYPE pubsub MAXAGE 100"))
	f.Add([]byte("MONITOR ; CLIENT REPLY OFF ; MAYFLY STATUS ; MAYFLY TRANSFER nobody ; " +
		"CONFIG GET max* ; BGSAVE SCHEDULE"))

	addr := startAlone(f, nil).Addr()
	f.Fuzz(func(t *testing.T, pipeline []byte) {
		const last = "the last reply"
		c := dial(t, addr)
		c.send(append(ownCommands(own, pipeline), "RESET", `ECHO "`+last+`"`)...)
		for reply := c.read(); reply != `"`+last+`"`; reply = c.read() {
			if reply == "(closed)" {
				t.Fatalf("%q closed the connection, or broke a reply", pipeline)
			}
		}
	})
}
