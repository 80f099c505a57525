package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/acl"
)

func TestCheckListsEveryError(t *testing.T) {
	users := written(t, "users.acl", "\ufeff# apps\r\nuser a on >sesame +nosuch\r\nusr b\r\nuser c\r\nuser c on\r\n")
	status, report, _ := mayfly("check", written(t, "bad.conf", `maxmemroy 1gb
requirepass "sesame
hz fast
save 60 1
tls-protocols TLSv1.1 TLSv1.2
tls-cert-file /no/cert
tls-key-file /no/key
fsync sometimes
peer-listen 0.0.0.0:7379
http-listen nowhere
rename-command nosuch x
aclfile `+users))
	wants := []string{
		"bad.conf:1: unknown directive", "bad.conf:2: unbalanced quotes", "bad.conf:3: hz", `has "TLSv1.1"`,
		"/no/cert", "always or never", "a cluster secret is required", "cannot listen at nowhere", "no command nosuch",
		"users.acl:2: user a", "users.acl:3: a line must be", "users.acl:5: user c: it is given twice",
	}
	for _, want := range append(wants, "warning: no effect in Mayfly: save") {
		if !strings.Contains(report, want) {
			t.Errorf("the report lacks %q", want)
		}
	}
	if status != 1 || strings.Count(report, "error: ") != len(wants) || strings.Contains(report, "sesame") {
		t.Errorf("status %d, report:\n%s", status, report)
	}
}

func TestCheckStartsNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	path := written(t, "good.conf", "dir "+dir+"\nrequirepass-file "+written(t, "password", "a"))
	status, report, _ := mayfly("check", path, "--requirepass", "b")
	if _, err := os.Stat(dir); err == nil || status != 0 || !strings.Contains(report, "overrules requirepass (flag)") {
		t.Errorf("status %d, folder %v, report:\n%s", status, err, report)
	}
}

func TestHashInAUserLineIsNoComment(t *testing.T) {
	f := newFlags()
	s := declareServeFlags(f)
	rules := "on #" + acl.Hash("a") + " +@all -flushall"
	_, err := f.parse([]string{written(t, "users.conf", "USER app "+rules+" # the shop's")})
	if err != nil || len(s.file.users) != 1 || strings.Join(s.file.users[0].Rules, " ") != rules {
		t.Errorf("got %v, %v", s.file.users, err)
	}
}

func TestPortAndTLSPortTogether(t *testing.T) {
	value, err := configure(t, "port 7000\ntls-port 7001\ntls-cert-file c\n")
	if got := value("listen") + " " + value("tls-listen"); err != nil || got != "127.0.0.1:7000 127.0.0.1:7001" {
		t.Error(got, err)
	}
}
