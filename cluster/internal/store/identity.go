package store

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/mayfly/mayfly/cluster/internal/format"
)

// A folder has format 2 once its cluster is at level 2, and format 1 until then.
const firstFormat, newestFormat = 1, 2

// NewID returns a random name for a member or a cluster.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

// Identity is what a node must remember about itself.
type Identity struct {
	ID string `json:"id"`
	// Boot counts the starts of this member.
	Boot uint64 `json:"boot"`
	// Cluster is empty until the node forms or joins one, and then never changes.
	Cluster string `json:"cluster,omitempty"`
	// Shard names the node's shard, unless that is the first. It is fixed once Cluster is.
	Shard string `json:"shard,omitempty"`
	// Pledge is the plan that the node has promised to follow, or was founded on.
	Pledge *Plan `json:"pledge,omitempty"`
	// SetAside names the subfolder with the files of the member that this node was before, until it is in a
	// cluster again.
	SetAside string `json:"set_aside,omitempty"`
	// Removed marks a member that an operator has taken out of its cluster.
	Removed bool `json:"removed,omitempty"`
	// Diverged marks a member whose state must be reloaded before it is served.
	Diverged bool `json:"diverged,omitempty"`
	// UnsyncedOn is the kernel boot whose page cache may hold part of the log.
	UnsyncedOn string `json:"unsynced_on,omitempty"`
	// VotesDoubled says that the last run wrote its term and vote twice, as Votes describes. The previous release does
	// not, and drops the field when it starts.
	VotesDoubled bool `json:"votes_doubled,omitempty"`
	// LevelTwo says that the log may be in segments. It is stored as the file's format.
	LevelTwo bool `json:"-"`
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

func readIdentity(dir directory) (Identity, error) {
	var id Identity
	data, err := dir.readFile(identityName)
	if err != nil {
		return id, err
	}
	var file identityFile
	if err := json.Unmarshal(data, &file); err != nil {
		return id, damaged(identityName, err)
	}
	if file.Version < firstFormat || file.Version > newestFormat {
		return id, fmt.Errorf("folder format %d is unknown to this build, which reads up to format %d",
			file.Version, newestFormat)
	}
	if format.Checksum(0, file.Node) != file.Checksum {
		return id, damaged(identityName, errChecksum)
	}
	id.LevelTwo = file.Version > firstFormat
	return id, json.Unmarshal(file.Node, &id)
}

// writeIdentity replaces the file atomically and durably.
func writeIdentity(dir directory, id Identity) error {
	node, err := json.Marshal(id)
	if err != nil {
		return err
	}
	file := identityFile{Version: firstFormat, Checksum: format.Checksum(0, node), Node: node}
	if id.LevelTwo {
		file.Version = newestFormat
	}
	data, err := json.Marshal(file)
	if err != nil {
		return err
	}
	if err := dir.writeFile(identityName+tmpSuffix, contents(append(data, '\n'))); err != nil {
		return err
	}
	return dir.rename(identityName+tmpSuffix, identityName)
}

// Identity returns what is on disk.
func (f *Folder) Identity() Identity { return *f.identity.Load() }

// Update stores a change durably, if change returns true, and reports whether it did. If it could not, the node has
// failed or is stopping.
func (f *Folder) Update(change func(*Identity) bool) bool {
	f.updating.Lock()
	defer f.updating.Unlock()
	id := f.Identity()
	if !change(&id) {
		return false
	}
	err := f.awaitDescriptor(identityName, func() error {
		return f.write(identityName, func() error { return writeIdentity(f.dir, id) })
	})
	if err == nil {
		f.identity.Store(&id)
	} else if !outOfDescriptors(err) {
		f.fail(err)
	}
	return err == nil
}
