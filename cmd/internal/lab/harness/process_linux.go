package harness

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

func stopped(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	for _, thread := range threads {
		status, err := os.ReadFile(thread)
		if err != nil || !bytes.Contains(status, []byte("\nState:\tT")) {
			return false
		}
	}
	return len(threads) > 0
}

// AnonymousMemory returns the process's resident bytes that no file backs.
func (p *Process) AnonymousMemory() (int64, error) { return p.statusBytes("RssAnon") }

// PeakMemory returns the most resident bytes that the process has had.
func (p *Process) PeakMemory() (int64, error) { return p.statusBytes("VmHWM") }

func (p *Process) statusBytes(field string) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		return 0, err
	}
	_, rest, _ := bytes.Cut(status, []byte("\n"+field+":"))
	var kib int64
	if _, err := fmt.Sscan(string(rest), &kib); err != nil {
		return 0, fmt.Errorf("read %s of %s: %w", field, p.Name, err)
	}
	return kib << 10, nil
}
