package disk

import (
	"os"
	"strings"
)

// BootID implements Disk.
func (OS) BootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}
