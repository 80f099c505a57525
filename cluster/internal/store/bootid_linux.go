package store

import (
	"os"
	"strings"
)

// KernelBoot returns an ID that changes when the machine restarts.
func KernelBoot() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}
