package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// dev is "mayfly dev" on ports and with a temporary folder of its own.
type dev struct {
	*harness.Process
	lab  *harness.Lab
	port int
	tmp  string
}

func newDev(t *testing.T, flags ...string) dev {
	d := dev{tmp: t.TempDir(), lab: newLab(t)}
	var err error
	d.port, err = d.lab.Ports(15)
	must(t, err)
	d.Process = d.lab.Mayfly("dev", append([]string{
		"dev", "--port", strconv.Itoa(d.port), "--peer-port", strconv.Itoa(d.port + 3),
		"--http-port", strconv.Itoa(d.port + 6),
		"--sentinel-port", strconv.Itoa(d.port + 9), "--cluster-port", strconv.Itoa(d.port + 12),
	}, flags...)...)
	d.Env = []string{"TMPDIR=" + d.tmp}
	return d
}

// start returns what dev prints once it is ready.
func (d dev) start(t *testing.T) (banner string) {
	earlier := d.Output()
	must(t, d.Start())
	eventually(t, func() error {
		banner = strings.TrimPrefix(d.Output(), earlier)
		if !strings.Contains(banner, "Ctrl-C") {
			return errors.New("no banner")
		}
		return nil
	})
	return banner
}

func (d dev) client(i int) *redis.Client {
	return d.lab.Client(&redis.Options{
		Addr: harness.Loopback(d.port + i), MaxRetries: -1, ReadTimeout: harness.Patience,
	})
}

func (d dev) checkNothingLeft(t *testing.T) {
	t.Helper()
	if left, err := os.ReadDir(d.tmp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestDevServesOnThreePortsUntilCtrlC(t *testing.T) {
	d := newDev(t, "--hz", "20")
	banner := d.start(t)
	for i := range 3 {
		if hint := fmt.Sprint("redis-cli -p ", d.port+i); !strings.Contains(banner, hint) {
			t.Errorf("the banner lacks %q", hint)
		}
		must(t, is(d.client(i).Incr(t.Context(), "n"), int64(i+1)))
		if got, err := d.client(i).ConfigGet(t.Context(), "hz").Result(); got["hz"] != "20" {
			t.Errorf("CONFIG GET hz = %v, %v", got, err)
		}
	}
	if shards, err := d.client(12).ClusterShards(t.Context()).Result(); err != nil || len(shards) != 1 {
		t.Errorf("CLUSTER SHARDS on the cluster port = %v, %v", shards, err)
	}
	must(t, errors.Join(d.Signal(syscall.SIGINT), d.Wait()))
	if out := d.Output(); out != banner || strings.Count(out, "\n") > 10 {
		t.Errorf("want a few lines and then silence, got:\n%s", out)
	}
	d.checkNothingLeft(t)
}

func TestDevKeepsDataInDir(t *testing.T) {
	d := newDev(t, "--dir", t.TempDir())
	for run := range 2 {
		d.start(t)
		must(t, is(d.client(run).Incr(t.Context(), "runs"), int64(run+1)))
		must(t, d.Terminate())
	}
}

func TestDevNamesATakenPort(t *testing.T) {
	d := newDev(t)
	taken, err := net.Listen("tcp", harness.Loopback(d.port+2))
	must(t, err)
	defer func() { _ = taken.Close() }()
	failsWith(t, d.Process, taken.Addr().String()+".*in use.*--port")
	d.checkNothingLeft(t)
}
