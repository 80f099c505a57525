package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/acl"
)

// RescueUser is the user that unlocking creates. It may do anything, and no other user changes.
const RescueUser = "mayfly-rescue"

const (
	// unlockName is the file in the data folder that asks for it. It holds the hash of a random password.
	unlockName  = "unlock"
	unlockEvery = 500 * time.Millisecond
)

// UnlockWithSecret has the node at a peer address create RescueUser, and returns that user's new password.
func UnlockWithSecret(ctx context.Context, peerAddr, clusterSecret string) (password string, err error) {
	password = rand.Text()
	return password, cluster.CallAsOperator(ctx, peerAddr, clusterSecret, []byte(acl.Hash(password)))
}

// UnlockWithFolder asks for the same through a node's data folder, and waits until ctx ends for the node to
// act. If done is false the request stays, and the password works once the node runs and has a quorum.
func UnlockWithFolder(ctx context.Context, dir string) (password string, done bool, err error) {
	if _, err := os.Stat(filepath.Join(dir, "node.json")); err != nil {
		return "", false, fmt.Errorf("%s is not a node's data folder: %w", dir, err)
	}
	password = rand.Text()
	path := filepath.Join(dir, unlockName)
	// The node may run as another user than this program, and must be able to read it.
	err = errors.Join(os.WriteFile(path+".tmp", []byte(acl.Hash(password)), 0o600), os.Chmod(path+".tmp", 0o644))
	if err == nil {
		err = os.Rename(path+".tmp", path)
	}
	if err != nil {
		return "", false, err
	}
	for err == nil {
		select {
		case <-ctx.Done():
			return password, false, nil
		case <-time.After(unlockEvery / 10):
		}
		_, err = os.Stat(path)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return "", false, err
	}
	return password, true, nil
}

var errBadUnlock = errors.New("the request to unlock does not hold a password's hash")

func (n *Node) unlock(by string, hash []byte) error {
	rules := []string{"reset", "on", "#" + string(hash), "~*", "&*", "+@all"}
	if _, err := new(acl.User).With(rules); err != nil {
		return errBadUnlock
	}
	if !n.replica.CaughtUp() {
		return errors.New("the node has not caught up with a cluster yet")
	}
	err := n.replica.Commit(fsm.SetUserOp(RescueUser, rules...))
	if errors.Is(err, cluster.ErrNotApplied) {
		return err
	}
	outcome := "done"
	if err != nil {
		outcome = "unknown"
	} else if (*n.replica.Users())[RescueUser] == nil {
		return errors.New("the cluster has as many users as it may")
	}
	n.config.Load().AuditLogger.Warn("audit", "action", "unlock", "by", by, "outcome", outcome, "name", RescueUser)
	return err
}

// watchUnlock acts on the requests of UnlockWithFolder.
func (n *Node) watchUnlock(ctx context.Context, dir string) {
	path := filepath.Join(dir, unlockName)
	for n.replica.AwaitCatchUp(ctx) {
		if hash, err := os.ReadFile(path); err == nil {
			err = n.unlock("holder of the data folder", hash)
			if err == nil || errors.Is(err, errBadUnlock) {
				err = errors.Join(err, os.Remove(path))
			}
			if err != nil {
				n.config.Load().Logger.Warn("cannot unlock", "file", path, "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(unlockEvery):
		}
	}
}
