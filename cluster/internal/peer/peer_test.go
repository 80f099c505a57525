package peer

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cluster/internal/host"
)

const patient = time.Minute

// listen starts a node that looks for every peer at the address of to.
func listen(t *testing.T, id, cluster, secret string, to *Net) *Net {
	t.Helper()
	n, err := Listen(host.SystemNetwork{}, "127.0.0.1:0", "", secret, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	n.Identify(id, Hooks{
		Cluster: func() string { return cluster },
		Admit:   func(theirs string) bool { return theirs == cluster },
		Resolve: func(string) string { return to.Addr() },
	})
	n.Handle(OpServe, func(r Request) ([]byte, error) { return append([]byte(r.From+" "), r.Body...), nil })
	n.Handle(OpProbe, func(Request) ([]byte, error) { <-n.ctx.Done(); return nil, nil })
	n.Serve()
	t.Cleanup(func() { n.Close(); n.Wait() })
	return n
}

func TestHandshakeChecksSecretClusterAndTarget(t *testing.T) {
	server := listen(t, "server", "c", "secret", nil)
	for _, tc := range []struct{ cluster, secret, target, want string }{
		{"c", "secret", "server", "client ab"},
		{"c", "other", "server", string(errSecret)},
		{"c", "", "server", string(errSecret)},
		{"d", "secret", "server", string(errCluster)},
		{"", "secret", "server", "not in the caller's cluster"},
		{"c", "secret", "former-tenant", "this is node server"},
	} {
		client := listen(t, "client", tc.cluster, tc.secret, server)
		reply, err := client.Call(t.Context(), tc.target, patient, OpServe, []byte("a"), []byte("b"))
		if err != nil {
			reply = []byte(err.Error())
		}
		if !strings.Contains(string(reply), tc.want) {
			t.Errorf("%+v: got %s", tc, reply)
		}
	}
}

func TestLongAndShortPartsArriveInOrder(t *testing.T) {
	client := listen(t, "client", "c", "", listen(t, "server", "c", "", nil))
	var parts [][]byte
	for i, size := range []int{1, keptBuffer + 1, keptBuffer + 1, 0, keptBuffer, keptBuffer / 2, 3, 2 * keptBuffer} {
		parts = append(parts, bytes.Repeat([]byte{byte(i)}, size))
		reply, err := client.Call(t.Context(), "server", patient, OpServe, parts...)
		if want := "client " + string(bytes.Join(parts, nil)); err != nil || string(reply) != want {
			t.Fatalf("%d parts: got %d bytes, want %d, or other ones: %v", len(parts), len(reply), len(want), err)
		}
	}
}

func TestGuestMayOnlyFormACluster(t *testing.T) {
	guest := listen(t, "guest", "", "", listen(t, "server", "c", "", nil))
	if _, err := guest.CallGuest("server", OpServe, nil); err == nil || !strings.Contains(err.Error(), "not served") {
		t.Errorf("a guest's request returned %v", err)
	}
}

func TestCallEndsWithItsContext(t *testing.T) {
	client := listen(t, "client", "c", "", listen(t, "server", "c", "", nil))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := client.Call(ctx, "server", time.Hour, OpProbe); err == nil {
		t.Error("an unanswered call succeeded")
	}
	if _, err := client.Call(t.Context(), "server", patient, OpServe); err != nil {
		t.Errorf("the next call failed: %v", err)
	}
}

func TestConnectionToAStoppedPeerIsNotHandedOut(t *testing.T) {
	server := listen(t, "server", "c", "", nil)
	client := listen(t, "client", "c", "", server)
	for deadline := time.Now().Add(patient); time.Now().Before(deadline); time.Sleep(2 * trustIdle) {
		conn, err := client.Acquire(t.Context(), "server")
		if err != nil {
			if !errors.Is(server.ctx.Err(), context.Canceled) {
				t.Fatal(err)
			}
			return
		}
		conn.Release()
		server.Close()
	}
	t.Error("the dead connection stayed in use")
}

func TestSweepClosesOnlyTheConnectionsToAPeerThatHasGone(t *testing.T) {
	server := listen(t, "server", "c", "secret", nil)
	client := listen(t, "client", "c", "secret", server)
	if _, err := client.Call(t.Context(), "server", patient, OpServe); err != nil {
		t.Fatal(err)
	}
	held := func() (peers, sockets int) {
		client.sweep()
		client.mu.Lock()
		defer client.mu.Unlock()
		return len(client.idle), len(client.open)
	}
	if peers, sockets := held(); peers != 1 || sockets != 1 {
		t.Fatalf("%d sockets to %d live peers are kept, want 1 to 1", sockets, peers)
	}
	server.Close()
	for deadline := time.Now().Add(patient); ; time.Sleep(time.Millisecond) {
		if peers, sockets := held(); peers+sockets == 0 {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%d sockets to %d stopped peers are kept", sockets, peers)
		}
	}
}

func TestWhoGetsInWhileSecretsChange(t *testing.T) {
	for _, tc := range []struct {
		client, server Secrets
		admitted       bool
	}{
		{Secrets{Own: "old"}, Secrets{Own: "old", Accepted: "new"}, true},
		{Secrets{Own: "new", Accepted: "old"}, Secrets{Own: "old", Accepted: "new"}, true},
		{Secrets{Own: "old", Accepted: "new"}, Secrets{Own: "new"}, false},
		{Secrets{}, Secrets{Own: "old", Accepted: "new"}, false},
		{Secrets{}, Secrets{Accepted: "new"}, true},
		{Secrets{Own: "new", Optional: true}, Secrets{Accepted: "new"}, true},
		{Secrets{Accepted: "new"}, Secrets{Own: "new", Optional: true}, true},
		{Secrets{Accepted: "new"}, Secrets{Own: "new"}, false},
	} {
		server := listen(t, "server", "c", "", nil)
		client := listen(t, "client", "c", "", server)
		if err := errors.Join(server.UseSecrets(tc.server), client.UseSecrets(tc.client)); err != nil {
			t.Fatal(err)
		}
		if _, err := client.Call(t.Context(), "server", patient, OpServe); (err == nil) != tc.admitted {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}

func TestDroppingASecretHangsUpOnItsHolders(t *testing.T) {
	server := listen(t, "server", "c", "old", nil)
	conn, err := listen(t, "client", "c", "old", server).Acquire(t.Context(), "server")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Release()
	for _, secrets := range []Secrets{{Own: "new", Accepted: "old"}, {Own: "new"}} {
		if err := server.ChangeSecrets(secrets); err != nil {
			t.Fatal(err)
		}
		if _, err := conn.Call(t.Context(), patient, OpServe); (err == nil) != (secrets.Accepted == "old") {
			t.Errorf("with %+v, the old connection got %v", secrets, err)
		}
	}
	if server.ChangeSecrets(Secrets{}) == nil {
		t.Error("a running node gave up its secret")
	}
}

func TestAnOperatorNeedsASecretEvenWhereNodesDoNot(t *testing.T) {
	_, err := CallAsOperator(t.Context(), listen(t, "server", "c", "", nil).Addr(), "", nil)
	if err == nil || !strings.Contains(err.Error(), "must prove the cluster secret") {
		t.Errorf("got %v", err)
	}
}
