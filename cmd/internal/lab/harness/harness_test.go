package harness

import (
	"errors"
	"os/exec"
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
