package read

import (
	"log/slog"
	"testing"

	"github.com/mayfly/mayfly/cluster/internal/consensus"
	"github.com/mayfly/mayfly/cluster/internal/host"
	"github.com/mayfly/mayfly/cluster/internal/peer"
)

// inTerm is a Raft that knows only its term.
type inTerm struct {
	Consensus
	term uint64
}

func (c inTerm) CurrentTerm() uint64 { return c.term }

// start returns a reader that looks for every peer at the address of to.
func start(t *testing.T, id string, term uint64, to *Reader) *Reader {
	port, err := peer.Listen(host.SystemNetwork{}, "127.0.0.1:0", "", "", slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	r := New(t.Context(), Config{Consensus: inTerm{term: term}, Net: port})
	port.Identify(id, peer.Hooks{
		Cluster: func() string { return "c" },
		Admit:   func(string) bool { return true },
		Resolve: func(string) string { return to.cfg.Net.Addr() },
	})
	port.Serve()
	t.Cleanup(port.Close)
	return r
}

func TestVoterInALaterTermDoesNotConfirmALeader(t *testing.T) {
	voter := start(t, "voter", 5, nil)
	for number, want := range map[uint64]bool{4: false, 5: true, 6: true} {
		term := &consensus.Term{Number: number, Ctx: t.Context()}
		if got := start(t, "leader", number, voter).confirm(term, []string{"voter"}, 1); got != want {
			t.Errorf("a voter in term 5 confirms the leader of term %d: %v", number, got)
		}
	}
}
