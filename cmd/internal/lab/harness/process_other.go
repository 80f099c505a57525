//go:build !linux

package harness

import (
	"bytes"
	"errors"
	"os/exec"
	"strconv"
	"syscall"
)

// Only Linux can tie a child's life to its parent's. Elsewhere children end
// with Lab.Close, or with the terminal's Ctrl-C, as they share its group.
func dieWithParent() *syscall.SysProcAttr { return nil }

func stopped(pid int) bool {
	state, err := exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
	return err == nil && bytes.Contains(state, []byte("T"))
}

// AnonymousMemory returns the process's resident bytes that no file backs.
func (p *Process) AnonymousMemory() (int64, error) {
	return 0, errors.New("anonymous resident memory can be measured only on Linux")
}

// PeakMemory returns the most resident bytes that the process has had.
func (p *Process) PeakMemory() (int64, error) {
	return 0, errors.New("peak resident memory can be measured only on Linux")
}
