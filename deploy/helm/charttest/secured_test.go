//go:build integration

package charttest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const serviceName = "mayfly." + namespace + ".svc.cluster.local"

// selfSigned returns the data of a Secret for TLS, whose certificate is its own authority.
func selfSigned(t *testing.T) map[string][]byte {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		DNSNames: []string{serviceName}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	return map[string][]byte{
		"ca.crt": text, "tls.crt": text, "tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	}
}

// prometheusLogin follows the rendered ServiceMonitor's references.
func (k *kube) prometheusLogin(endpoint monitoringv1.Endpoint) login {
	auth, files := endpoint.BasicAuth, endpoint.TLSConfig
	pair, err := tls.X509KeyPair(
		k.secret(files.Cert.Secret.Name, files.Cert.Secret.Key), k.secret(files.KeySecret.Name, files.KeySecret.Key))
	must(k.t, err)
	config := &tls.Config{ServerName: *files.ServerName, RootCAs: x509.NewCertPool()}
	config.Certificates = []tls.Certificate{pair}
	config.RootCAs.AppendCertsFromPEM(k.secret(files.CA.Secret.Name, files.CA.Secret.Key))
	return login{
		user:     string(k.secret(auth.Username.Name, auth.Username.Key)),
		password: string(k.secret(auth.Password.Name, auth.Password.Key)),
		tls:      config,
	}
}

func (k *kube) scrape(p *pod, endpoint monitoringv1.Endpoint) string {
	as := k.prometheusLogin(endpoint)
	port := portOf(p.template, intstr.FromString(endpoint.Port))
	url := fmt.Sprintf("%s://%s:%d/metrics", *endpoint.Scheme, p.ip, port)
	request, err := http.NewRequestWithContext(k.t.Context(), http.MethodGet, url, nil)
	must(k.t, err)
	request.SetBasicAuth(as.user, as.password)
	response, err := (&http.Transport{TLSClientConfig: as.tls, DisableKeepAlives: true}).RoundTrip(request)
	must(k.t, err)
	text, err := io.ReadAll(response.Body)
	must(k.t, errors.Join(err, response.Body.Close()))
	return string(text)
}

func TestFiveVotersWithTLSUsersAReplicaBackupsAndMetrics(t *testing.T) {
	const values = `
voters: 5
readReplicas: 1
password: {existingSecret: ours, key: redis}
clusterSecret: {existingSecret: ours, key: peers}
tls: {enabled: true, existingSecret: certificate, requireClientCertificates: true}
backups: {enabled: true, every: 2s, keep: 2}
serviceMonitor: {enabled: true, user: prometheus, passwordSecret: scraper}
users:
  rules:
    app: on >sesame ~load:* +@all -@dangerous
    prometheus: on >scrape +info
`
	k := newKube(t)
	k.createSecret("ours", map[string][]byte{"redis": []byte("two words$\n"), "peers": []byte(rand.Text())})
	k.createSecret("scraper", map[string][]byte{"password": []byte("scrape")})
	k.createSecret("certificate", selfSigned(t))
	k.helm(values)
	k.awaitMembers(5, 2)

	endpoint := named[*monitoringv1.ServiceMonitor](t, k.objects, "mayfly").Spec.Endpoints[0]
	for _, p := range k.running() {
		if metrics := k.scrape(p, endpoint); !strings.Contains(metrics, "\nmayfly_raft_voters") {
			t.Errorf("%s gave Prometheus %.200q", p.name, metrics)
		}
	}

	secure := k.prometheusLogin(endpoint).tls
	app := login{user: "app", password: "sesame", tls: secure}
	set := func(as login) error {
		return k.client(as, k.throughService("mayfly")).Set(t.Context(), "k", 1, 0).Err()
	}
	must(t, set(login{password: "two words$", tls: secure}))
	for who, as := range map[string]login{
		"a user without the right": app,
		"a client without TLS":     {password: "two words$"},
		"a client without a certificate": {
			password: "two words$", tls: &tls.Config{ServerName: serviceName, RootCAs: secure.RootCAs},
		},
	} {
		if set(as) == nil {
			t.Errorf("%s could write", who)
		}
	}

	load := k.startLoad(app)
	k.helm(strings.Replace(values, "readReplicas: 1", "readReplicas: 0", 1))
	load.check("the read replica has gone")
	backups := k.claimDir("backups-mayfly-backup-0")
	eventually(t, func() error {
		saved, _ := filepath.Glob(filepath.Join(backups, "*.rdb.gz"))
		if len(saved) != 2 {
			return fmt.Errorf("the backups are %v, want two", saved)
		}
		// A backup is deleted within seconds, which can be sooner than a command starts in the pod.
		kept := rand.Text() + ".gz"
		if err := os.Link(saved[1], filepath.Join(backups, kept)); err != nil {
			return err
		}
		report, err := k.pod("mayfly-backup-0").exec("mayfly", "import", "--dry-run", "/backups/"+kept)
		if err == nil && !strings.Contains(report, " keys (") {
			err = errors.New("the newest backup has " + report)
		}
		return err
	})
}
