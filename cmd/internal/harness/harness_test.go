package harness

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

func TestLabsNeverSharePorts(t *testing.T) {
	var taken sync.Map
	var wg sync.WaitGroup
	for range 4 {
		lab := ForTest(t, "")
		wg.Go(func() {
			for range 25 {
				port, err := lab.Ports(3)
				if _, twice := taken.LoadOrStore(port, true); err != nil || twice {
					t.Errorf("Ports = %d, %v; given before: %v", port, err, twice)
				}
			}
		})
	}
	wg.Wait()
}

func TestProcessLifeCycle(t *testing.T) {
	t.Setenv("MAYFLY_HZ", "1")
	lab := ForTest(t, "")
	p := lab.Command("shell", "sh", "-c", `echo "run$MAYFLY_HZ"; exit 3`)
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	if exit, ok := errors.AsType[*exec.ExitError](p.Wait()); !ok || exit.ExitCode() != 3 {
		t.Fatalf("Wait = %v, want exit status 3", p.Wait())
	}
	if got := p.Output(); got != "run\n" {
		t.Errorf("Output = %q, want no trace of the parent's MAYFLY_HZ", got)
	}

	p.Args = []string{"-c", "exec sleep 600"}
	if err := errors.Join(p.Restart(), p.Freeze(), p.Thaw()); err != nil {
		t.Fatal(err)
	}
	if !p.Running() || stopped(p.PID()) {
		t.Error("the process does not run after Thaw")
	}
	if err := lab.Close(); err != nil || p.Running() {
		t.Errorf("Close = %v; still running: %v", err, p.Running())
	}
}

func TestDiskUseCountsDataAndNotHoles(t *testing.T) {
	const written, length = 1 << 20, 1 << 30
	n := &Node{Server: &Server{Dir: t.TempDir()}}
	path := filepath.Join(n.Dir, "snapshots", "sparse")
	data := make([]byte, written)
	_, _ = rand.Read(data) // so that no file system can compress it
	if err := errors.Join(os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600), os.Truncate(path, length)); err != nil {
		t.Fatal(err)
	}
	if files, err := n.Files(); err != nil || files[path] != length {
		t.Errorf("Files = %v, %v; want a size of %d", files, err, length)
	}
	// Some file systems give a file its blocks a few seconds after the write.
	err := Poll(func() error {
		used, err := n.DiskUse()
		if err == nil && (used < written || used > length/16) {
			err = fmt.Errorf("DiskUse = %d, want about %d", used, written)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}
