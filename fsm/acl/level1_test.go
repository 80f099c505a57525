package acl_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/command"
)

func TestVerdictsAtEachLevel(t *testing.T) {
	specs := fsm.Commands()
	for _, c := range []struct {
		rules, line     string
		today, levelOne bool
	}{
		{"+@list ~*", "sort k", true, false},
		{"+@keyspace ~*", "sort k", false, true},
		{"+@all %R~in:* %W~out:*", "copy in:1 out:1", true, false},
		{"+@all %R~in:* %W~out:*", "copy out:1 in:1", false, false},
		{"+@all %W~*", "exists k", true, false},
		{"+@all %W~*", "set k v", true, true},
		{"+@all %W~*", "set k v ifeq old", false, false},
		{"+@all %R~*", "bitfield k get u8 0", true, false},
		{"+@all %R~*", "bitfield k get u8 0 set u8 0 1", false, false},
	} {
		user, err := new(acl.User).With(strings.Fields(c.rules))
		if err != nil {
			t.Fatal(err)
		}
		args := bytes.Fields([]byte(c.line))
		spec := &specs[slices.IndexFunc(specs, func(s command.Spec) bool { return s.Name == string(args[0]) })]
		today, levelOne := user.Check(spec, args) == nil, user.CheckAtLevelOne(spec, args) == nil
		if today != c.today || levelOne != c.levelOne {
			t.Errorf("%s with %s: allowed today: %v, at level 1: %v", c.line, c.rules, today, levelOne)
		}
	}
}
