//go:build integration

package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

const workstation = "your machine"

var debianHosts = []string{"a", "b", "c"}

// importDebian makes an image of the tree that .ci/tools/packages.sh has made with debootstrap.
// more are further arguments of tar.
func importDebian(t *testing.T, name, user string, more ...string) string {
	root := os.Getenv("DEBIAN_ROOT")
	if root == "" {
		unavailable(t, "DEBIAN_ROOT must name a tree like that of .ci/tools/packages.sh")
	}
	const script = `tar -c "${@:3}" | docker import --change "USER $2" - "$1"`
	command := []string{"bash", "-o", "pipefail", "-c", script, "-", name, user, "-C", root, "."}
	run(t, nil, append(command, more...)...)
	t.Cleanup(func() { run(t, nil, "docker", "rmi", name) })
	return name
}

// prepareHost makes a user with sudo, and has the stand-in answer for systemd. The homes are one
// volume, so that scp needs no server. The host knows its own name as Debian's installer leaves it.
const prepareHost = `
printf '127.0.0.1 localhost\n127.0.1.1 %s\n' "$HOSTNAME" >/etc/hosts
useradd --home-dir "/home/$HOSTNAME" admin
install -d -o admin "/home/$HOSTNAME"
echo 'admin ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/admin
mv /usr/bin/systemctl /usr/bin/systemctl.real
mkdir -p /run/systemd/system
touch /var/log/mayfly.log`

const fakeSCP = `scp() { local to=${*: -1}; cp "${@:1:$#-1}" "/home/${to%:}"; }` + "\n"

// startDebianHosts starts a container for each host and for the reader's own machine, on a network that
// leads nowhere else. The function that it returns runs a script on one of them.
func startDebianHosts(t *testing.T, files ...string) func(place, script string) (string, error) {
	requireDocker(t)
	name := uniqueName()
	importDebian(t, name, "root")
	run(t, nil, "docker", "network", "create", "--internal", name)
	t.Cleanup(func() { run(t, nil, "docker", "network", "rm", name) })
	run(t, nil, "docker", "volume", "create", name)
	t.Cleanup(func() { run(t, nil, "docker", "volume", "rm", name) })

	for _, host := range append([]string{"desk"}, debianHosts...) {
		container := name + "-" + host
		run(t, nil, "docker", "run", "--detach", "--init", "--name", container, "--hostname", host,
			"--network", name, "--network-alias", host, "--volume", name+":/home", name, "sleep", "infinity")
		t.Cleanup(func() {
			if t.Failed() {
				t.Logf("%s:\n%s", host, run(t, nil, "docker", "exec", container, "tail", "-n30", "/var/log/mayfly.log"))
			}
			run(t, nil, "docker", "rm", "--force", container)
		})
		run(t, nil, "docker", "exec", container, "bash", "-ec", prepareHost)
		run(t, nil, "docker", "cp", "testdata/systemctl", container+":/usr/bin/systemctl")
	}
	for _, file := range files {
		run(t, nil, "docker", "cp", file, name+"-desk:/home/desk")
	}
	return func(place, script string) (string, error) {
		host := strings.Replace(place, workstation, "desk", 1)
		out, err := exec.Command("docker", "exec", "--user", "admin", "--workdir", "/home/"+host, name+"-"+host,
			"timeout", "120", "bash", "-euc", asOnTerminal+fakeSCP+script).CombinedOutput()
		return string(out), err
	}
}

func checkDebianGuide(t *testing.T, dist string) {
	const nextVersion = "9.9.0"
	buildRelease(t, nextVersion, dist)
	deb := func(version string) string { return "mayfly_" + version + "_" + runtime.GOARCH + ".deb" }
	shell := startDebianHosts(t, filepath.Join(dist, deb(testVersion)), filepath.Join(dist, deb(nextVersion)))
	edits := strings.NewReplacer("mayfly_VERSION_amd64.deb", deb(testVersion), "mayfly_NEW_amd64.deb", deb(nextVersion))
	g := readGuide(t, "debian.md", edits, shell)
	const client = "REDISCLI_AUTH=$(cat secrets/password) redis-cli --tls --cacert secrets/tls.crt "
	requireServing := func(version string) {
		t.Helper()
		for _, host := range debianHosts {
			g.expect(workstation, client+"-h "+host+" get greeting", `"hello"`)
			g.expect(workstation, client+"-h "+host+" info server | grep mayfly_version", "mayfly_version:"+version)
		}
	}

	g.followUpTo("Configure and start the nodes")
	g.expect("a", "systemctl is-active mayfly", "inactive")
	g.expect("a", "mayfly version | cut -d' ' -f2", testVersion)
	checkUnit(g)

	g.followUpTo("Upgrade")
	requireServing(testVersion)
	g.expect("a", "stat -c %U /proc/$(cat /run/mayfly.pid)", "mayfly")
	g.expect("a", "sudo sh -c 'stat -c \"%a %U %G\" /etc/mayfly/*' | sort -u", "640 root mayfly")
	g.must("a", "sudo -u mayfly mayfly unlock --dir /var/lib/mayfly | grep '^Log in'")
	checkReload(g)

	g.followUpTo("Remove")
	requireServing(nextVersion)

	g.followToEnd()
	for _, host := range debianHosts {
		g.expect(host, "systemctl is-active mayfly", "inactive")
		g.must(host, "test ! -e /usr/bin/mayfly -a ! -L /etc/systemd/system/multi-user.target.wants/mayfly.service")
	}
	// No node is running, so what they serve next comes from their disks.
	for _, host := range debianHosts {
		g.must(host, "sudo apt install ./"+deb(nextVersion)+"; sudo systemctl enable --now mayfly")
	}
	requireServing(nextVersion)
	g.must("a", "sudo apt purge -y mayfly; sudo test ! -e /etc/mayfly/mayfly.conf -a -s /var/lib/mayfly/node.json")
}

// checkUnit has systemd read the unit. It only warns of a line that it does not understand.
func checkUnit(g *guide) {
	const unit = " /usr/lib/systemd/system/mayfly.service"
	if warnings := g.must("a", "sudo systemd-analyze verify --man=no"+unit); warnings != "" {
		g.t.Errorf("systemd-analyze verify: %s", warnings)
	}
	g.must("a", "sudo systemd-analyze security --offline=yes --threshold=40"+unit)
	g.must("a", "sudo -u mayfly mayfly check /etc/mayfly/mayfly.conf")
}

// checkReload renews the certificate with files that only root can read, and then tries a bad config file.
func checkReload(g *guide) {
	g.must(workstation, `
		openssl req -x509 -newkey ed25519 -nodes -subj /CN=new -addext subjectAltName=DNS:a -keyout new.key -out new.crt
		cat new.crt >>secrets/tls.crt
		scp new.key new.crt a:`)
	g.must("a", `
		sudo install -m 600 new.key /etc/mayfly/tls.key
		sudo install -m 600 new.crt /etc/mayfly/tls.crt
		sudo systemctl reload mayfly`)
	g.expect(workstation, "REDISCLI_AUTH=$(cat secrets/password) redis-cli --tls --cacert new.crt -h a ping", "PONG")

	g.must("a", `
		echo 'maxmemroy 1gb' | sudo tee -a /etc/mayfly/mayfly.conf
		if sudo systemctl reload mayfly; then exit 1; fi
		systemctl is-active mayfly
		sudo sed -i /maxmemroy/d /etc/mayfly/mayfly.conf`)
}
