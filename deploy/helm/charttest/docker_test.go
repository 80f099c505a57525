//go:build integration

package charttest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
)

const (
	root = "../../.."
	// patience bounds every wait, for a machine that is overloaded.
	patience = 2 * time.Minute
)

// image stands in for whichever the chart names. It is set once it is built.
var image string

func TestMain(m *testing.M) {
	if addr := os.Getenv(relayVariable); addr != "" {
		os.Exit(relay(addr, os.Args[1:]))
	}
	logging.Disable() // go-redis would remark on every pod that stops
	status := m.Run()
	if image != "" {
		if _, err := docker("image", "prune", "--all", "--force", "--filter", "label=mayfly-test="+image); err != nil {
			fmt.Println(err)
			status = 1
		}
	}
	os.Exit(status)
}

// output returns what a command prints, which is in the error too.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out)), err
}

func docker(args ...string) (string, error) { return output(exec.Command("docker", args...)) }

func uniqueName() string { return "mayflychart" + strings.ToLower(rand.Text()[:8]) }

// need skips the test if something is missing, or fails it under CI.
func need(t *testing.T, what string, missing error) {
	t.Helper()
	if missing != nil && os.Getenv("CI") == "true" {
		t.Fatalf("%s is needed: %v", what, missing)
	} else if missing != nil {
		t.Skipf("%s is needed: %v", what, missing)
	}
}

func needImage(t *testing.T) {
	_, err := docker("info")
	need(t, "Docker", err)
	if os.Getuid() != 0 {
		need(t, "root", errors.New("volumes must be given to the pods' group"))
	}
	must(t, buildImage())
}

// buildImage runs the last stage of the real Dockerfile. The first is replaced by this machine's Go, whose cache is
// warm: the tests of Compose run both.
var buildImage = sync.OnceValue(func() error {
	dir, err := os.MkdirTemp("", "mayfly-image")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	build := exec.Command("go", "build", "-o", filepath.Join(dir, "mayfly"), "./cmd/mayfly")
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	if _, err := output(build); err != nil {
		return err
	}
	real, err := os.ReadFile(filepath.Join(root, "deploy/Dockerfile"))
	if err != nil {
		return err
	}
	image = uniqueName()
	label := "\nLABEL mayfly-test=" + image + "\n"
	last := string(real[strings.LastIndex(string(real), "\nFROM "):])
	text := "FROM scratch AS build" + label + "WORKDIR /out/data\nCOPY mayfly /out/mayfly" + last + label
	if err := os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte(text), 0o600); err != nil {
		return err
	}
	_, err = docker("build", "--tag", image, dir)
	return err
})

// choosingSubnet keeps one test from taking the subnet that another has just let go.
var choosingSubnet sync.Mutex

// newNetwork makes a network with no way out, and returns the address of its gateway. Docker lets a container choose
// its address only in a subnet that was given, so the network is made twice: first to find a subnet that is free.
func newNetwork(t *testing.T, name string) (gateway netip.Addr) {
	choosingSubnet.Lock()
	defer choosingSubnet.Unlock()
	eventually(t, func() error {
		_, err := docker("network", "create", "--internal", name)
		must(t, err)
		subnet, err := docker("network", "inspect", "--format", "{{(index .IPAM.Config 0).Subnet}}", name)
		must(t, err)
		_, err = docker("network", "rm", name)
		must(t, err)
		gateway = netip.MustParsePrefix(subnet).Addr().Next()
		_, err = docker("network", "create", "--internal", "--subnet", subnet, name)
		return err
	})
	t.Cleanup(func() {
		_, err := docker("network", "rm", name)
		must(t, err)
	})
	return gateway
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) || t.Failed() {
			t.Fatal(err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}
