package store

import "golang.org/x/sys/unix"

// KernelBoot returns an ID that changes when the machine restarts.
func KernelBoot() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }
