package cli

import (
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/node"
)

func written(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// startGuarded runs a node with the password sesame and with TLS.
func startGuarded(t *testing.T) (*node.Node, node.TLS) {
	server := httptest.NewTLSServer(http.NotFoundHandler()) // for its certificate
	server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	encode := func(kind string, der []byte) string {
		return written(t, "pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	files := node.TLS{CertFile: encode("CERTIFICATE", server.Certificate().Raw), KeyFile: encode("PRIVATE KEY", key)}
	const free = "127.0.0.1:0"
	n, err := node.Start(node.Config{Dir: t.TempDir(), Listen: free, HTTPListen: free, PeerListen: free, TLS: files,
		Fsync: "never", Settings: map[string]string{"requirepass": "sesame"}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Close() })
	if err := n.WaitReady(t.Context()); err != nil {
		t.Fatal(err)
	}
	return n, files
}

func TestEveryCommandTakesAConfigFile(t *testing.T) {
	for name := range commands {
		if _, help, _ := mayfly(name, "--help"); !strings.Contains(help, "\n  --config FILE\n") {
			t.Errorf("%s has no --config", name)
		}
	}
}

func TestCommandsFindTheNodeInItsConfiguration(t *testing.T) {
	n, files := startGuarded(t)
	nodes := written(t, "node.conf", "listen "+n.Addr()+"\nhttp-listen "+n.HTTPAddr()+"\ntimeout 0\ndir /no/where"+
		"\nrequirepass sesame\ntls-cert-file "+files.CertFile+"\ntls-key-file "+files.KeyFile)
	own := written(t, "client.conf", "addr "+n.Addr()+"\nuser default\ncacert "+files.CertFile+
		"\npassword-file "+written(t, "password", "sesame\n"))
	expect := func(want string, args ...string) {
		t.Helper()
		if _, stdout, stderr := mayfly(args...); !strings.Contains(stdout+stderr, want) {
			t.Errorf("mayfly %q printed %q, want %q", args, stdout+stderr, want)
		}
	}
	expect("serving", "status", "--config", nodes)
	expect("serving", "status", "--config", own)
	expect("saved", "backup", "--config", nodes, filepath.Join(t.TempDir(), "dump.rdb"))
	expect("ready\n", "health", "--config", nodes)
	expect("/no/where", "recover", "--config", nodes)
	expect("WRONGPASS", "status", "--config", nodes, "--password", "other")
	expect(`typo.conf:1: unknown directive "adr"`, "status", "--config", written(t, "typo.conf", "adr a:1"))
	expect("is a TLS port", "status", "--addr", n.Addr())

	t.Setenv("MAYFLY_LISTEN", n.Addr())
	t.Setenv("MAYFLY_REQUIREPASS", "sesame")
	t.Setenv("MAYFLY_TLS_CERT_FILE", files.CertFile)
	t.Setenv("MAYFLY_CLUSTER_SECRET_FILE", "/not/for/this/user")
	expect("serving", "status")
}
