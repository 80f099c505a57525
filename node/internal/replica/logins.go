package replica

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/mayfly/mayfly/fsm/acl"
)

const loginsName = "logins.json"

// logins lets a node that restarts know who may log in before it has replayed its log, which it cannot do
// without a quorum. Its snapshot may be far older: it would lack new users, and accept revoked passwords.
//
// So the node keeps the users in a file. The applying goroutine empties that file as it applies a change,
// and another goroutine fills it again. A node that finds it empty lets nobody in until it has caught up.
type logins struct {
	// recalled is what the file held, until the state is as new.
	recalled atomic.Pointer[acl.Users]
	unsaved  chan struct{}

	mu            sync.Mutex
	path          string // empty until the node has its folder, and on a simulated disk
	filled        bool   // the file has content
	recalledIndex uint64
	latest        loginState // written only by the applying goroutine
}

type loginState struct {
	// index is that of the entry which last changed the rest.
	index uint64
	users *acl.Users
	// password is what CONFIG SET has given to requirepass, if passwordSet.
	password    string
	passwordSet bool
}

type loginsFile struct {
	// Member tells whose log Index is in.
	Member string              `json:"member"`
	Index  uint64              `json:"index"`
	Users  map[string][]string `json:"users"`
}

// withPassword returns the users with the default one no longer following requirepass, which has that value.
func withPassword(users acl.Users, requirePass string) acl.Users {
	users = maps.Clone(users)
	users[acl.Default] = users[acl.Default].Detached(requirePass)
	return users
}

// recallLogins is called once the folder is locked, and before any client is served.
func (r *Replica) recallLogins() {
	l, requirePass := &r.logins, r.OwnSettings().RequirePass
	l.mu.Lock()
	defer l.mu.Unlock()
	l.path = filepath.Join(r.config.Dir, loginsName)
	text, err := os.ReadFile(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	l.filled = len(text) > 0
	var file loginsFile
	err = errors.Join(err, json.Unmarshal(text, &file))
	users := acl.Users{}
	for name, rules := range file.Users {
		var bad error
		users[name], bad = (&acl.User{Name: name}).With(rules)
		err = errors.Join(err, bad)
	}
	if err != nil || users[acl.Default] == nil {
		off, _ := (&acl.User{Name: acl.Default}).With(nil) // no rule can fail
		users, file.Member = acl.Users{acl.Default: off}, ""
	}
	l.recalledIndex = file.Index
	if file.Member != r.Cluster.Origin().ID {
		l.recalledIndex = math.MaxUint64
	}
	if l.latest.index <= l.recalledIndex {
		l.recalled.Store(new(withPassword(users, requirePass)))
	}
}

// noteLogins follows each entry, and with an index of zero each snapshot.
func (r *Replica) noteLogins(index uint64) {
	l, users, settings := &r.logins, r.Machine.Users(), r.Settings()
	if users == l.latest.users && settings == r.notedSettings {
		return
	}
	r.notedSettings = settings
	next := loginState{index: l.latest.index, users: users}
	r.layers.mu.Lock()
	next.password, next.passwordSet = r.layers.cluster.Set["requirepass"]
	r.layers.mu.Unlock()
	if next == l.latest {
		return
	}
	raise(r.reconfigured)
	l.mu.Lock()
	defer l.mu.Unlock()
	next.index = max(next.index, index)
	l.latest = next
	if l.path == "" || (l.recalled.Load() != nil && index != 0 && index <= l.recalledIndex) {
		return // a replay of what the file has
	}
	l.recalled.Store(nil)
	if l.filled {
		l.filled = false
		if err := writeSynced(l.path, nil); err != nil {
			r.log.Warn("after a restart this node may not know the newest users until it has caught up", "error", err)
		}
	}
	raise(l.unsaved)
}

// keepLogins saves the users whenever they have changed, and a last time as ctx ends.
func (r *Replica) keepLogins(ctx context.Context) {
	l, caughtUp := &r.logins, r.Cluster.CaughtUp()
	for ctx.Err() == nil {
		select {
		case <-caughtUp:
			caughtUp = nil
			l.recalled.Store(nil)
		case <-l.unsaved:
		case <-ctx.Done():
		}
		if err := l.save(r.Cluster.Origin().ID); err != nil {
			r.log.Warn("after a restart this node may refuse logins until it has caught up", "error", err)
		}
	}
}

func (l *logins) save(member string) error {
	l.mu.Lock()
	state, current := l.latest, l.recalled.Load() == nil
	l.mu.Unlock()
	if !current || state.users == nil {
		return nil
	}
	users := *state.users
	if state.passwordSet {
		users = withPassword(users, state.password)
	}
	file := loginsFile{Member: member, Index: state.index, Users: map[string][]string{}}
	for name, u := range users {
		file.Users[name] = u.Rules()
	}
	text, _ := json.Marshal(file) // strings and numbers
	if err := writeSynced(l.path+".tmp", text); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.latest != state {
		return nil // the next save is already due
	}
	l.filled = true
	if err := os.Rename(l.path+".tmp", l.path); err != nil {
		return err
	}
	// Or a power cut could undo the renaming, and with it the next emptying.
	dir, err := os.Open(filepath.Dir(l.path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func writeSynced(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close())
}
