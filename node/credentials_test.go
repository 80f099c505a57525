package node_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/mayfly/mayfly/node"
)

// logBook is a log that a test can read.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBook) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBook) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *logBook) logger() *slog.Logger { return slog.New(slog.NewTextHandler(b, nil)) }

func (b *logBook) await(t *testing.T, text string) {
	t.Helper()
	eventually(t, text, func() bool { return strings.Contains(b.String(), text) })
}

const (
	wrongPass = `\(error\) WRONGPASS .*`
	loading   = `\(error\) LOADING .*`
)

func TestRestartedNodeKnowsItsUsersWithNoQuorum(t *testing.T) {
	t.Parallel()
	cfg := node.Config{ID: "a", Dir: t.TempDir(), BootstrapExpect: 2}
	cfg.Settings = map[string]string{"requirepass": "flag"}
	a := start(t, cfg)
	b := ready(t, start(t, node.Config{ID: "b", BootstrapExpect: 2, Join: []string{a.PeerAddr()}}))
	c := dial(t, ready(t, a).Addr())
	for _, line := range []string{
		"AUTH flag", "ACL SETUSER app on >old +@all", "SAVE", "ACL SETUSER app <old >new", "CONFIG SET requirepass set",
	} {
		c.expect(line, "OK")
	}
	must(t, a.Close())
	must(t, b.Close())

	var log logBook
	cfg.Settings["request-timeout"], cfg.Logger = "10", log.logger()
	a = start(t, cfg)
	log.await(t, "not ready: waiting for a leader")
	for line, want := range map[string]string{
		"AUTH app new": "OK", "AUTH set": "OK", "AUTH app old": loading, "AUTH flag": loading,
		"HELLO 3 AUTH later x": loading, "CONFIG GET requirepass": `\(error\) NOAUTH .*`,
	} {
		dial(t, a.Addr()).expectMatch(line, want)
	}
	must(t, a.Close())

	// So a crash leaves the file, just after a change of users.
	must(t, os.Truncate(filepath.Join(cfg.Dir, "logins.json"), 0))
	a = start(t, cfg)
	for _, line := range []string{"AUTH app old", "AUTH app new", "AUTH flag"} {
		dial(t, a.Addr()).expectMatch(line, loading)
	}
}

func TestOverruledPasswordIsNamedAndHandedBack(t *testing.T) {
	t.Parallel()
	var log logBook
	cfg := node.Config{Dir: t.TempDir(), Settings: map[string]string{"requirepass": "a", "maxmemory": "1gb"}}
	n := ready(t, start(t, cfg))
	c := dial(t, n.Addr())
	for _, line := range []string{"AUTH a", "ACL SETUSER default >b", "CONFIG SET maxmemory 2gb"} {
		c.expect(line, "OK")
	}
	must(t, n.Close())

	cfg.Settings["requirepass"], cfg.Logger = "c", log.logger()
	cfg.Sources = map[string]string{"requirepass": "flag", "maxmemory": "mayfly.conf:3"}
	c = dial(t, ready(t, start(t, cfg)).Addr())
	log.await(t, `remedy="CONFIG UNSET requirepass"`)
	log.await(t, `setting=maxmemory cluster=2147483648 node=1073741824 source="CONFIG SET"`)
	log.await(t, "msg=ready")
	c.expect("AUTH b", "OK")
	c.expect("CONFIG SOURCE", `["maxmemory", "CONFIG SET", "requirepass", "user default"]`)
	c.expect("CONFIG UNSET requirepass MAXMEMORY", "OK")
	c.expect("CONFIG SOURCE hz maxmemory req*pass",
		`["hz", "default", "maxmemory", "mayfly.conf:3", "requirepass", "flag"]`)
	c.expect("CONFIG GET maxmemory", `["maxmemory", "1073741824"]`)
	c.expectMatch("AUTH a", wrongPass)
	c.expectMatch("AUTH b", wrongPass)
	c.expect("AUTH c", "OK")
	c.expectMatch("CONFIG UNSET nosuch", `\(error\) ERR Unknown option .*`)
}

func TestUnsetDoesNotDropTheOnlyPassword(t *testing.T) {
	t.Parallel()
	c := dial(t, startAlone(t, nil).Addr())
	c.expect("CONFIG SET requirepass a", "OK")
	c.expectMatch("CONFIG UNSET requirepass", `\(error\) ERR this node was given no requirepass.*`)
}

func TestUsersFromAFile(t *testing.T) {
	t.Parallel()
	var log logBook
	cfg := node.Config{Dir: t.TempDir(), ACLFile: filepath.Join(t.TempDir(), "users.acl"), Logger: log.logger()}
	write := func(more string) {
		must(t, os.WriteFile(cfg.ACLFile, []byte("user default off\nuser admin on >a ~* +@all\n"+more), 0o600))
	}
	var n *node.Node
	var admin *conn
	restart := func() {
		if n != nil {
			must(t, n.Close())
		}
		n = start(t, cfg)
		dial(t, n.Addr()).expectMatch("INFO", `\(error\) NOAUTH .*`) // not even before it has loaded them
		admin = dial(t, ready(t, n).Addr())
		admin.expect("AUTH admin a", "OK")
	}
	write("user app on >leaked +get (~b:* +set)\n")
	restart()
	admin.expect("ACL DRYRUN app SET b:1 v", "OK")

	admin.expect("ACL SETUSER app <leaked", "OK")
	restart()
	log.await(t, `overrule those in this node's file" remedy="ACL LOAD" users=app`)
	dial(t, n.Addr()).expectMatch("AUTH app leaked", wrongPass)

	write("user other on >b\n")
	restart()
	admin.expect("ACL USERS", `["admin", "default", "other"]`)
	log.await(t, `action="ACL LOAD" by=start-up set=other deleted=app`)

	write("user good on\nuser bad maybe\n")
	admin.expectMatch("ACL LOAD", `\(error\) ERR .*users.acl:4: user bad: .*`)
	admin.expect("ACL USERS", `["admin", "default", "other"]`)

	var many strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&many, "user u%d on >%d\n", i, i)
	}
	write(many.String())
	admin.expect("ACL LOAD", "OK")
	dial(t, n.Addr()).expect("AUTH u999 999", "OK") // the last in order

	write("user stale on >s\n")
	joiner := ready(t, start(t, node.Config{ID: "joiner", ACLFile: cfg.ACLFile, Join: []string{n.PeerAddr()}}))
	dial(t, joiner.Addr()).expectMatch("AUTH stale s", wrongPass)
}

func TestAuditLines(t *testing.T) {
	t.Parallel()
	var log logBook
	c := dial(t, ready(t, start(t, node.Config{AuditLogger: log.logger()})).Addr())
	for _, line := range []string{
		"ACL SETUSER ann on >sesame ~* +@all", "AUTH ann sesame", "ACL SETUSER bob sesame", "FLUSHDB maybe",
		"CONFIG SET requirepass sesame hz 20", "CONFIG SET hz never", "CONFIG UNSET hz", "SET k v", "FLUSHALL",
		"SELECT 3", "MULTI", "FLUSHDB", "EXEC", `EVAL "for i = 1, 9 do redis.call('flushall') end" 0`,
		"FUNCTION FLUSH", `ACL DELUSER "x\ny"`, "IMPORT BEGIN restore token",
	} {
		c.do(line)
	}
	got := regexp.MustCompile(`time=.* msg=audit action=| client=127.0.0.1:\d+ outcome=done`).
		ReplaceAllString(log.String(), "")
	const want = `"ACL SETUSER" user=default name=ann rules="on >(redacted) ~* +@all"
"CONFIG SET" user=ann settings="hz=20 requirepass=(redacted)"
"CONFIG UNSET" user=ann settings=hz
FLUSHALL user=ann
FLUSHDB user=ann db=3
FLUSHALL user=ann in=script
"FUNCTION FLUSH" user=ann
"ACL DELUSER" user=ann names="x\ny"
"IMPORT BEGIN" user=ann
`
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestAuditLinesOfMembers(t *testing.T) {
	t.Parallel()
	var log logBook
	first := ready(t, start(t, node.Config{ID: "first", AuditLogger: log.logger()}))
	second, err := node.Start(node.Config{ID: "second", Dir: t.TempDir(), Join: []string{first.PeerAddr()},
		Listen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0", PeerListen: "127.0.0.1:0", ReadReplica: true,
		Logger: log.logger()})
	must(t, err)
	defer func() { _ = second.Close() }() // it reports its removal
	log.await(t, "msg=ready applied_index=")
	dial(t, first.Addr()).expect("MAYFLY REMOVE second", "OK")
	log.await(t, `action="MAYFLY REMOVE" user=default client=127.0.0.1:`)
}

func TestTLSVersionsAndExpiry(t *testing.T) {
	t.Parallel()
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	client := certify(t, cert, key)
	cfg := node.Config{TLS: node.TLS{CertFile: cert, KeyFile: key, Listen: "127.0.0.1:0"}}
	n := ready(t, start(t, cfg))
	dial(t, n.Addr()).expect("PING", "PONG")
	dial(t, n.TLSAddr()).expect("PING", "(closed)")
	connects := func(version uint16) bool {
		config := client.Clone()
		config.MaxVersion = version
		c, err := tls.Dial("tcp", n.TLSAddr(), config)
		return err == nil && wrap(t, c).do("PING") == "PONG"
	}
	if !connects(tls.VersionTLS12) {
		t.Error("TLS 1.2 is refused by default")
	}
	cfg.TLS.Protocols = "TLSv1.3"
	must(t, n.Reload(cfg))
	if connects(tls.VersionTLS12) || !connects(tls.VersionTLS13) {
		t.Error("tls-protocols is not honoured")
	}
	if err := n.Reload(node.Config{}); err == nil || !strings.Contains(err.Error(), "takes a restart") {
		t.Errorf("a reload that turns TLS off gave %v", err)
	}

	web := http.Client{Transport: &http.Transport{TLSClientConfig: client, DisableKeepAlives: true}}
	response, err := web.Get("https://" + n.HTTPAddr() + "/metrics")
	must(t, err)
	metrics, err := io.ReadAll(response.Body)
	must(t, err)
	must(t, response.Body.Close())
	want := fmt.Sprintf(`mayfly_tls_certificate_expiry_timestamp_seconds{file="tls-cert-file"} %g`,
		float64(client.Certificates[0].Leaf.NotAfter.Unix()))
	if !strings.Contains(string(metrics), want) {
		t.Errorf("the metrics lack %s", want)
	}
}

func TestPortThatAllowsPlainServesASilentClient(t *testing.T) {
	t.Parallel()
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	client := certify(t, cert, key)
	n := ready(t, start(t, node.Config{TLS: node.TLS{CertFile: cert, KeyFile: key, AllowPlain: true}}))
	silent := dial(t, n.Addr())
	secure, err := tls.Dial("tcp", n.Addr(), client)
	must(t, err)
	c := wrap(t, secure)
	eventually(t, "the silent client", func() bool { return strings.Contains(c.do("INFO"), "connected_clients:2") })
	silent.expect("PING", "PONG")
	dial(t, n.SentinelAddr()).expect("PING", "PONG")
}
