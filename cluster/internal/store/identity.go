package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/mayfly/mayfly/cluster/internal/format"
)

const folderVersion = 1

// Identity is what a node must remember about itself.
type Identity struct {
	ID string `json:"id"`
	// Boot counts the starts of this member.
	Boot uint64 `json:"boot"`
	// Cluster is empty until the node forms or joins one, and then never changes.
	Cluster string `json:"cluster,omitempty"`
	// Pledge is the plan that the node has promised to follow, or was founded on.
	Pledge *Plan `json:"pledge,omitempty"`
	// SetAside names the subfolder with the files of the member that a power cut
	// took, until its successor is in a cluster.
	SetAside string `json:"set_aside,omitempty"`
	// Removed marks a member that an operator has taken out of its cluster.
	Removed bool `json:"removed,omitempty"`
	// Diverged marks a member whose state must be reloaded before it is served.
	Diverged bool `json:"diverged,omitempty"`
	// UnsyncedOn is the kernel boot whose page cache may hold part of the log.
	UnsyncedOn string `json:"unsynced_on,omitempty"`
}

// Plan is a proposed cluster. Its first founder coordinates it.
type Plan struct {
	Cluster  string    `json:"cluster"`
	Founders []Founder `json:"founders"`
}

// Founder is one of a cluster's first voters.
type Founder struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Addr  string `json:"addr"`
	Level uint32 `json:"level,omitempty"`
}

type identityFile struct {
	Version  int             `json:"version"`
	Checksum uint32          `json:"checksum"`
	Node     json.RawMessage `json:"node"`
}

func readIdentity(dir string) (Identity, error) {
	var id Identity
	data, err := os.ReadFile(filepath.Join(dir, identityName))
	if err != nil {
		return id, err
	}
	var file identityFile
	if err := json.Unmarshal(data, &file); err != nil {
		return id, damaged(identityName, err)
	}
	if file.Version != folderVersion {
		return id, fmt.Errorf("folder format %d is unknown to this build, which reads format %d", file.Version, folderVersion)
	}
	if format.Checksum(0, file.Node) != file.Checksum {
		return id, damaged(identityName, errChecksum)
	}
	return id, json.Unmarshal(file.Node, &id)
}

// writeIdentity replaces the file atomically and durably.
func writeIdentity(dir string, id Identity) error {
	node, err := json.Marshal(id)
	if err != nil {
		return err
	}
	data, err := json.Marshal(identityFile{Version: folderVersion, Checksum: format.Checksum(0, node), Node: node})
	if err != nil {
		return err
	}
	path := filepath.Join(dir, identityName)
	if err := os.WriteFile(path+".tmp", append(data, '\n'), 0o600); err != nil {
		return err
	}
	if err := syncPath(path + ".tmp"); err != nil {
		return err
	}
	if err := os.Rename(path+".tmp", path); err != nil {
		return err
	}
	return syncPath(dir)
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
