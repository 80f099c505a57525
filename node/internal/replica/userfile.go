package replica

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/shard"
)

const (
	userFileMarkName = "users-loaded"
	// usersPerEntry bounds the time that one entry takes: each change copies the table of users.
	usersPerEntry = 1000
	changeTimeout = 10 * time.Second
)

// userFile is the node's dealings with a file of users. The cluster holds the users, and a file replaces them
// only when it has changed since this node last saw it. Otherwise a restart would bring back revoked passwords.
type userFile struct {
	// pending are the users that the node started with and has yet to load. Until it has, it
	// does not count as caught up, since the cluster may still let in those whom the file keeps out.
	pending atomic.Pointer[acl.Users]
	settled chan struct{}

	mu sync.Mutex // held throughout a load
	// mark is the digest of the users last seen, and is kept at markPath unless that is empty.
	mark, markPath string
}

func digestOf(users acl.Users) string {
	var text strings.Builder
	for _, u := range users.Sorted() {
		fmt.Fprintf(&text, "%q %q\n", u.Name, u.Rules())
	}
	return acl.Hash(text.String())
}

// UserChange is what loading a file has done.
type UserChange struct{ Set, Deleted []string }

// LogAttributes describe it for the audit log.
func (c UserChange) LogAttributes() []any {
	return []any{"set", strings.Join(c.Set, " "), "deleted", strings.Join(c.Deleted, " ")}
}

// changesTo returns what makes the users those of a file. One that leaves out the default user leaves it alone.
func changesTo(file, now acl.Users) (change UserChange, ops []fsm.Op) {
	var gone [][]byte
	for _, u := range now.Sorted() {
		if file[u.Name] == nil && u.Name != acl.Default {
			change.Deleted, gone = append(change.Deleted, u.Name), append(gone, []byte(u.Name))
		}
	}
	if gone != nil {
		ops = append(ops, fsm.DeleteUsersOp(gone))
	}
	for _, u := range file.Sorted() {
		if old := now[u.Name]; old == nil || !slices.Equal(old.Rules(), u.Rules()) {
			change.Set = append(change.Set, u.Name)
			ops = append(ops, fsm.SetUserOp(u.Name, append([]string{"reset"}, u.Rules()...)...))
		}
	}
	return change, ops
}

// openUserFile is called once the folder is locked, and before any client is served. users is nil with no file.
func (r *Replica) openUserFile(users acl.Users) {
	f := &r.userFile
	if r.config.Disk == nil {
		f.markPath = filepath.Join(r.config.Dir, userFileMarkName)
		mark, _ := os.ReadFile(f.markPath) // with none, the file is new to this node
		f.mark = string(mark)
	}
	if users == nil && f.mark != "" {
		r.markUserFile("")
	}
	if users == nil || f.mark == digestOf(users) {
		close(f.settled)
		return
	}
	pending := acl.Users{acl.Default: (*r.Users())[acl.Default]}
	maps.Copy(pending, users)
	f.pending.Store(&pending)
}

func (r *Replica) markUserFile(mark string) {
	f := &r.userFile
	f.mark = mark
	if f.markPath == "" {
		return
	}
	if err := writeSynced(f.markPath, []byte(mark)); err != nil {
		r.log.Warn("this node will load its file of users again at its next start", "error", err)
	}
}

// settleUserFile deals with the users that the node started with.
func (r *Replica) settleUserFile(ctx context.Context, users acl.Users) {
	f := &r.userFile
	for wait := r.Cluster.CaughtUp(); ; {
		select {
		case <-wait:
		case <-ctx.Done():
			return
		}
		if f.pending.Load() == nil {
			break
		}
		// A node that joins may bring any old file, and has no earlier one to compare it with.
		joins := r.Cluster.Origin().Boot == 1 && digestOf(*r.Machine.Users()) != digestOf(acl.Initial())
		if joins {
			r.markUserFile(digestOf(users))
		} else if change, err := r.loadUsers(users); err != nil {
			r.log.Warn("the file of users is not loaded yet", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		} else if change.Set != nil || change.Deleted != nil {
			r.audit.Info("audit", append([]any{"action", "ACL LOAD", "by", "start-up"}, change.LogAttributes()...)...)
		}
		f.pending.Store(nil)
		close(f.settled)
		break
	}
	if change, ops := changesTo(users, *r.Machine.Users()); ops != nil {
		r.log.Warn("the cluster's users overrule those in this node's file", "remedy", "ACL LOAD",
			"users", strings.Join(slices.Concat(change.Set, change.Deleted), " "))
	}
}

// LoadUsers makes the cluster's users those of a file: always, or only if this node has not seen it before.
func (r *Replica) LoadUsers(users acl.Users, always bool) (UserChange, error) {
	if r.Shard() != shard.Main && always {
		return UserChange{}, errors.New("the users come from the file of a node of the shard main: send ACL LOAD there")
	} else if r.Shard() != shard.Main {
		return UserChange{}, nil
	}
	if !r.CaughtUp() {
		return UserChange{}, errors.New("the node has not caught up with a cluster yet")
	}
	r.userFile.mu.Lock()
	defer r.userFile.mu.Unlock()
	if !always && r.userFile.mark == digestOf(users) {
		return UserChange{}, nil
	}
	return r.loadUsers(users)
}

func (r *Replica) loadUsers(users acl.Users) (UserChange, error) {
	if _, err := r.Cluster.Barrier(time.Now().Add(changeTimeout)); err != nil {
		return UserChange{}, err
	}
	change, ops := changesTo(users, *r.Machine.Users())
	for some := range slices.Chunk(ops, usersPerEntry) {
		if err := r.Commit(some...); err != nil {
			return change, err
		}
	}
	r.markUserFile(digestOf(users))
	return change, nil
}

// Commit applies commands of the node's own as one entry. Their replies are dropped.
func (r *Replica) Commit(ops ...fsm.Op) error {
	return r.Cluster.Propose(&cluster.Proposal{Payload: fsm.AppendPayload(nil, ops...)}, time.Now().Add(changeTimeout))
}
