package store

import (
	"errors"
	"fmt"
	"io"
	"math"
)

const (
	evidencePrefix = "diverged"
	evidenceFormat = evidencePrefix + "-%d.snapshot"
)

// KeepEvidence saves a state that differs from the majority's, before it is replaced, and returns the file's path.
// Only the first such file and the latest are kept, so that a fault which keeps coming back cannot fill the disk.
func (f *Folder) KeepEvidence(index uint64, save func(io.Writer) error) (string, error) {
	name := fmt.Sprintf(evidenceFormat, index)
	// After a restart the state may no longer show the fault, so a file that is there already is the better one.
	if !f.dir.lacks(name) {
		return f.dir.join(name), nil
	}
	const unfinished = evidencePrefix + tmpSuffix
	if err := f.dir.writeFile(unfinished, save); err != nil {
		return "", errors.Join(err, f.dir.remove(unfinished))
	}
	if err := f.dir.rename(unfinished, name); err != nil {
		return "", err
	}
	entries, err := f.dir.disk.ReadDir(f.dir.path)
	if err != nil {
		return "", err
	}
	first := uint64(math.MaxUint64)
	for _, entry := range entries {
		if other, ok := evidenceIndex(entry.Name()); ok {
			first = min(first, other)
		}
	}
	return f.dir.join(name), f.dir.removeIf(func(name string) bool {
		other, ok := evidenceIndex(name)
		return ok && other != first && other != index
	})
}

func evidenceIndex(name string) (index uint64, ok bool) {
	_, err := fmt.Sscanf(name, evidenceFormat, &index)
	return index, err == nil && name == fmt.Sprintf(evidenceFormat, index)
}
