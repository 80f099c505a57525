package disk

import "golang.org/x/sys/unix"

// BootID implements Disk.
func (OS) BootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }
