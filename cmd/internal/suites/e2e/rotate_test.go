package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// The tests here run the procedures of docs/how-to/rotate.md, step by step.

func withPassword(password string) func(*harness.Node, *redis.Options) {
	return func(_ *harness.Node, o *redis.Options) { o.Password = password }
}

// refusesAll checks that no node serves a client which connects so.
func (r *rollout) refusesAll(adjust func(*harness.Node, *redis.Options)) {
	r.t.Helper()
	for _, n := range r.Nodes {
		options := n.Options()
		adjust(n, options)
		if r.lab.Client(options).Ping(r.t.Context()).Err() == nil {
			r.t.Errorf("%s still serves the old kind of client", n.Name)
		}
	}
}

// refusesPeer checks that a node with these flags is kept out.
func (r *rollout) refusesPeer(flags ...string) {
	r.t.Helper()
	stranger, err := r.lab.Node("stranger", append(flags, "--join", r.Nodes[0].PeerAddr)...)
	must(r.t, err)
	must(r.t, stranger.Start())
	must(r.t, stranger.WaitOutput("the cluster secret differs"))
	stranger.Kill()
}

// admitsPeer checks that a new node joins, which takes working gossip.
func (r *rollout) admitsPeer(flags ...string) {
	r.t.Helper()
	newcomer, err := r.lab.Node("newcomer", append(flags, "--read-replica", "--join", r.Nodes[0].PeerAddr)...)
	must(r.t, err)
	must(r.t, newcomer.Start())
	must(r.t, newcomer.WaitOutput("msg=ready"))
	for _, n := range r.Nodes {
		if strings.Contains(n.Output(), "the cluster secret differs") {
			r.t.Errorf("%s has met a peer that it could not talk to", n.Name)
		}
	}
}

func TestChangeThePassword(t *testing.T) {
	t.Parallel()
	r := startRollout(t, "requirepass old", withPassword("old"))
	must(t, r.client(r.Nodes[0]).Do(t.Context(), "ACL", "SETUSER", "default", ">new").Err())
	r.awaitLoad()
	r.moveClients(withPassword("new"))
	r.reloadEach("requirepass new")
	must(t, r.client(r.Nodes[1]).Do(t.Context(), "CONFIG", "UNSET", "requirepass").Err())
	r.awaitLoad()
	r.refusesAll(withPassword("old"))
}

func TestChangeAPasswordInAFileOfUsers(t *testing.T) {
	t.Parallel()
	const users = "user default off\nuser app on ~* +@all "
	as := func(password string) func(*harness.Node, *redis.Options) {
		return func(_ *harness.Node, o *redis.Options) { o.Username, o.Password = "app", password }
	}
	r := startRollout(t, users+">old", as("old"))
	r.reloadEach(users + ">old >new")
	r.moveClients(as("new"))
	r.reloadEach(users + ">new")
	r.refusesAll(as("old"))
	r.restartEach(same(users + ">new"))
}

func TestChangeTheClusterSecret(t *testing.T) {
	t.Parallel()
	r := startRollout(t, "cluster-secret old", withPassword(""))
	r.reloadEach("cluster-secret old\naccept-cluster-secret new")
	r.reloadEach("cluster-secret new\naccept-cluster-secret old")
	r.reloadEach("cluster-secret new")
	r.admitsPeer("--cluster-secret", "new")
	r.refusesPeer("--cluster-secret", "old")
}

func TestTurnOnAClusterSecret(t *testing.T) {
	t.Parallel()
	r := startRollout(t, "", withPassword(""))
	r.restartEach(same("accept-cluster-secret new"))
	r.restartEach(same("cluster-secret new\ncluster-secret-optional yes"))
	r.restartEach(same("cluster-secret new"))
	r.admitsPeer("--cluster-secret", "new")
	r.refusesPeer()
}

// authority is a certificate authority with one certificate that it has signed, for nodes and clients alike.
type authority struct {
	root *x509.Certificate
	leaf tls.Certificate
	// rootPEM is the authority's certificate, and leafConf the directives for the other.
	rootPEM, leafConf string
}

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func newAuthority(t *testing.T, name string) authority {
	encode := func(kind string, der []byte, err error) string {
		must(t, err)
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	rootPublic, rootKey, err := ed25519.GenerateKey(nil)
	must(t, err)
	public, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, rootPublic, rootKey)
	a := authority{rootPEM: encode("CERTIFICATE", der, err)}
	a.root, err = x509.ParseCertificate(der)
	must(t, err)
	template = &x509.Certificate{NotAfter: template.NotAfter, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err = x509.CreateCertificate(rand.Reader, template, a.root, public, rootKey)
	a.leaf = tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	a.leafConf = "tls-cert-file " + fileWith(t, encode("CERTIFICATE", der, err))
	der, err = x509.MarshalPKCS8PrivateKey(key)
	a.leafConf += "\ntls-key-file " + fileWith(t, encode("PRIVATE KEY", der, err)) + "\n"
	return a
}

// client shows the authority's certificate, and trusts those given.
func (a authority) client(trusted ...authority) func(*harness.Node, *redis.Options) {
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{a.leaf}}
	for _, other := range trusted {
		config.RootCAs.AddCert(other.root)
	}
	return func(_ *harness.Node, o *redis.Options) { o.TLSConfig = config }
}

func TestTurnOnTLS(t *testing.T) {
	t.Parallel()
	a := newAuthority(t, "only")
	r := startRollout(t, "", withPassword(""))
	r.restartEach(same(a.leafConf + "tls-allow-plain yes"))
	must(t, r.Nodes[0].WaitReady()) // plain HTTP
	r.moveClients(a.client(a))
	r.restartEach(same(a.leafConf))
	r.refusesAll(withPassword(""))
}

func TestTurnOnTLSAtASecondPort(t *testing.T) {
	t.Parallel()
	a := newAuthority(t, "only")
	r := startRollout(t, "", withPassword(""))
	second := map[*harness.Node]string{}
	for _, n := range r.Nodes {
		port, err := r.lab.Ports(1)
		must(t, err)
		second[n] = harness.Loopback(port)
	}
	r.restartEach(func(n *harness.Node) string { return a.leafConf + "tls-allow-plain yes\ntls-listen " + second[n] })
	secure := a.client(a)
	r.moveClients(func(n *harness.Node, o *redis.Options) {
		secure(n, o)
		o.Addr = second[n]
	})
	r.restartEach(func(n *harness.Node) string {
		n.Args = append(n.Args, "--listen", "none")
		return a.leafConf + "tls-listen " + second[n]
	})
	r.refusesAll(withPassword(""))
}

func TestChangeTheCertificateAuthority(t *testing.T) {
	t.Parallel()
	old, next := newAuthority(t, "old"), newAuthority(t, "new")
	trusting := func(roots string) string { return "tls-ca-cert-file " + fileWith(t, roots) }
	r := startRollout(t, old.leafConf+trusting(old.rootPEM), old.client(old))
	r.reloadEach(old.leafConf + trusting(old.rootPEM+next.rootPEM))
	r.moveClients(old.client(old, next))
	r.reloadEach(next.leafConf + trusting(old.rootPEM+next.rootPEM))
	r.moveClients(next.client(old, next))
	r.reloadEach(next.leafConf + trusting(next.rootPEM))
	r.moveClients(next.client(next))
	r.refusesAll(old.client(next))
	mayfly(t, r.lab, "status", "--addr", r.Nodes[0].Addr, "--config", filepath.Join(r.lab.Dir(), "n2.conf"))
}

func TestUnlock(t *testing.T) {
	lab := newLab(t)
	n, err := lab.StartNode("n1", "--cluster-secret", "sesame", "--log-level", "error")
	must(t, err)
	admin := n.Client()
	must(t, admin.Do(t.Context(), "ACL", "SETUSER", "default", "off").Err())
	logsIn := func(printed string) {
		t.Helper()
		options := n.Options()
		options.Username = "mayfly-rescue"
		options.Password = regexp.MustCompile(`Password: +(\w+)`).FindStringSubmatch(printed)[1]
		must(t, is(lab.Client(options).ACLWhoAmI(t.Context()), "mayfly-rescue"))
		if n.Client().Ping(t.Context()).Err() == nil || strings.Contains(n.Output(), options.Password) {
			t.Error("the default user is on again, or the password is in the log")
		}
	}
	mayflyFails(t, lab, "secret differs", "unlock", "--peer-addr", n.PeerAddr, "--cluster-secret", "guess")
	mayflyFails(t, lab, "not a node's data folder", "unlock", "--dir", lab.Dir())
	logsIn(mayfly(t, lab, "unlock", "--peer-addr", n.PeerAddr, "--cluster-secret", "sesame"))
	must(t, n.WaitOutput(`action=unlock by="holder of the cluster secret at 127.0.0.1:`))
	logsIn(mayfly(t, lab, "unlock", "--dir", n.Dir))
	must(t, n.WaitOutput(`action=unlock by="holder of the data folder"`))
}

func TestSighupReloads(t *testing.T) {
	path := fileWith(t, "maxmemory 1gb\nmaxclients 50")
	n, err := newLab(t).StartNode("n1", "--config", path)
	must(t, err)
	has := func(name, want string) {
		t.Helper()
		if got, err := n.Client().ConfigGet(t.Context(), name).Result(); got[name] != want {
			t.Errorf("%s is %v, %v; want %s", name, got, err, want)
		}
	}
	hangUp(t, n, path, "reads local\nmaxmemory 2gb\ndatabases 2", "configuration reloaded")
	must(t, n.WaitOutput(`these changes wait for a restart" flags="reads databases"`))
	must(t, n.WaitOutput(`changed="maxclients maxmemory"`))
	has("maxmemory", "2147483648")
	has("maxclients", "10000")
	has("databases", "16")
	source := n.Client().Do(t.Context(), "CONFIG", "SOURCE", "maxmemory").String()
	if !strings.Contains(source, path+":2") {
		t.Errorf("got %s", source)
	}
	hangUp(t, n, path, "maxmemory 3gb\nhz fast", "not reloaded")
	hangUp(t, n, path, "maxmemory 3gb\ncluster-secret new", "takes a restart")
	has("maxmemory", "2147483648")
}
