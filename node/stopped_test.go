package node_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/node"
)

// A script can store the error that it gets for a command of the node's own. So the table of commands is part of what
// the log means, in a replay and in an upgrade.
func TestAReplayKnowsTheCommandsOfARunningNode(t *testing.T) {
	t.Parallel()
	idle, err := node.IdleSessions()
	must(t, err)
	defer idle.Close()
	list := dial(t, startAlone(t, nil).Addr()).do("command list")
	for quoted := range strings.SplitSeq(strings.Trim(list, "[]"), ", ") {
		name, err := strconv.Unquote(quoted)
		must(t, err)
		if idle.Table().Named([]byte(name)) == nil {
			t.Errorf("a replay does not know %s", name)
		}
	}
	// Its first subcommand to be declared is a new one.
	if help := idle.Table().Named([]byte("mayfly|help")); help.Level >= level.Two {
		t.Errorf("MAYFLY HELP has the level %d, though the first release has it", help.Level)
	}
}
