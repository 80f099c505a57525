package node_test

import (
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/node"
)

// withSecrets are commands that carry a password, well formed or not. Each password has "sesame" in it.
var withSecrets = []string{
	"AUTH sesame", "AUTH default sesame", "AUTH u sesame3", "AUTH sesame default", "AUTH a b sesame",
	"AUHT sesame", "ATH default sesame", "AUTH2 u sesame",
	"HELLO 2 AUTH default sesame", "HELLO 2 AUTH sesame", "HELLO 2 AUTH default open sesame",
	"HELO 2 AUTH default sesame",
	"MIGRATE h 1 k 0 5 AUTH sesame", "MIGRATE h 1 k 0 5 AUTH2 u sesame", "MIGRATE AUTH sesame",
	"COMMAND GETKEYS MIGRATE h 1 k 0 5 AUTH sesame", "COMMAND GETKEYSANDFLAGS AUTH sesame",
	"MODULE LOAD m pass sesame", "MODULE LOADEX m CONFIG password sesame", "SENTINEL SET mayfly auth-pass sesame",
	"ACL SETUSER u on >sesame", "ACL SETUSER u <sesame4", "ACL SETUSER u (+get >sesame)", "ACL SETUSER u (>sesame",
	`ACL SETUSER u "on >open sesame"`, `ACL SETUSER u "(+nosuch >sesame)"`, "ACLS SETUSER u >sesame",
	"ACL DRYRUN default AUTH sesame", "CONFIG SET masterauth sesame", "CONFIG SET requirepass open sesame x",
	"CONFIG SET requirepass open sesame", "CONFG SET requirepass sesame",
	"MULTI", "AUTH sesame", "MIGRATE h 1 k 0 5 AUTH sesame", "EXEC",
}

func TestSecretsStayOutOfReportsAndErrors(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	t.Cleanup(func() { must(t, log.Close()) })
	n := ready(t, start(t, node.Config{
		Dir:      filepath.Join(dir, "data"),
		Logger:   slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})),
		Settings: map[string]string{"slowlog-log-slower-than": "0", "requirepass": "sesame"},
	}))
	check := func(where, text string) {
		t.Helper()
		if i := strings.Index(text, "sesame"); i >= 0 {
			t.Errorf("%s has a password: %q", where, text[max(i-100, 0):i+6])
		}
	}
	monitor, c, sentinel := dial(t, n.Addr()), dial(t, n.Addr()), dial(t, n.SentinelAddr())
	monitor.expect("AUTH sesame", "OK")
	monitor.expect("MONITOR", "OK")
	for _, line := range withSecrets {
		check("the reply to "+line, c.do(line))
		check("Sentinel's reply to "+line, sentinel.do(line))
	}
	c.expect(`SET "a\r\nb" v`, "OK")
	var monitored string
	for !strings.Contains(monitored, `"SET" "a\r\nb" "v"`) {
		monitored += monitor.read()
	}
	check("MONITOR", monitored)
	slowlog := c.do("SLOWLOG GET -1")
	check("SLOWLOG", slowlog)
	if !strings.Contains(monitored, `"AUTH" "(redacted)"`) || !strings.Contains(slowlog, `"SETUSER", "(redacted)"`) {
		t.Errorf("the commands themselves are missing from:\n%s\n%s", monitored, slowlog)
	}
	for _, line := range []string{"INFO everything", "ACL LOG 100", "ACL LIST"} {
		check(line, c.do(line))
	}
	must(t, n.Close())
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		check(path, string(content))
		return err
	}))
}
