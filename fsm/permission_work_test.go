package fsm_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
)

func TestCheckingPermissionsUsesAScriptsBudget(t *testing.T) {
	var many []string
	for i := range 4000 {
		many = append(many, fmt.Sprintf("~tenant:%d:*", i))
	}
	retried := "*" + strings.Repeat("a", 1000) + "b"
	for name, c := range map[string]struct {
		rules []string
		call  string
	}{
		"many patterns":   {many, "redis.pcall('GET', 'tenant:x')"},
		"a long key":      {[]string{"~" + retried}, "redis.pcall('GET', ('a'):rep(1e4))"},
		"a long channel":  {[]string{"&" + retried}, "redis.pcall('PUBLISH', ('a'):rep(1e4), '')"},
		"a question only": {many, "redis.acl_check_cmd('GET', 'tenant:x')"},
	} {
		w := newWorkRig(t, 0)
		w.do("CONFIG script-work-limit 5000000")
		w.commit(fsm.SetUserOp("app", append([]string{"on", "+@all"}, c.rules...)...))
		script := op("EVAL", "for i = 1, 100 do "+c.call+" end return 1", "0")
		w.commit(script)
		if w.count(fsm.Succeeded) != 1 {
			t.Errorf("%s: the default user got %q", name, w.out.Buf)
		}
		script.User = "app"
		w.commit(script)
		got, _, _ := strings.Cut(w.reply().Text, " script: ")
		const want = "ERR the script needs more work than script-work-limit allows (5000000); " +
			"it was stopped, and the writes that it had made have taken effect"
		if got != want {
			t.Errorf("%s: got %q", name, w.out.Buf)
		}
	}
}
