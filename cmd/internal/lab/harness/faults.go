package harness

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// BuildWithFaults is Build for a binary that has the test hooks. It goes in a
// subfolder of dir, so it can stand beside an ordinary one.
func BuildWithFaults(dir string) (string, error) {
	return Build(filepath.Join(dir, "faults"), "-tags", "faults")
}

// UseBinary makes later runs use another program, as an upgrade would.
func (p *Process) UseBinary(path string) { p.path = path }

// SetClock puts the node's wall clock off by the offset. The first call must
// come before a start; later ones act at once. It needs BuildWithFaults.
func (n *Node) SetClock(offset time.Duration) error { return n.setFault("CLOCK", offset.String()) }

// SetDisk makes the node's disk "full", "fail" or "hang", or with "" mends it.
// It has the same conditions as SetClock.
func (n *Node) SetDisk(state string) error { return n.setFault("DISK", state) }

func (n *Node) setFault(name, value string) error {
	path := n.Dir + "." + strings.ToLower(name)
	if variable := "MAYFLY_FAULT_" + name + "=" + path; !slices.Contains(n.Env, variable) {
		n.Env = append(n.Env, variable)
	}
	// Renamed into place, so that the node never reads half of it.
	if err := os.WriteFile(path+".tmp", []byte(value), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

// CutPower kills the node, and has its next start find the machine rebooted.
func (n *Node) CutPower() {
	n.Kill()
	n.Env = append(n.Env, "MAYFLY_FAULT_REBOOT="+strconv.Itoa(n.PID()))
}
