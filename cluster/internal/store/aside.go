package store

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// Raft is safe only while every member remembers what it has acknowledged and whom it has voted for. A member that
// may have forgotten cannot find out what, so it never takes part again. Its files are set aside, and the node joins
// as a new member, which has no vote until it has caught up. That needs no operator while the others have a majority.
// Without one, nobody can know that no acknowledged write is lost, and going on is the operator's decision.

// leaveIfUnreliable returns the identity to go on with: the same, unless the member may have forgotten something.
func (f *Folder) leaveIfUnreliable(id Identity, boot string) (Identity, error) {
	reason, err := f.whyUnreliable(id, boot)
	rejoins := id.Removed && f.opts.Rejoin && !f.opts.Alone
	switch {
	case err == nil && rejoins:
		reason = "this node was removed from its cluster"
	case err != nil || reason == "" || id.Removed:
		return id, err
	case id.Cluster == "":
		return id, f.removeStores() // they hold nothing yet
	case f.opts.Alone:
		return id, errors.New(reason + ", and there is no --join address to reload from: " +
			"run 'mayfly recover' to keep what can be read, give --join if other members are left, " +
			"or delete the folder to start empty")
	}
	id, err = f.setAside(id)
	if err != nil {
		return id, fmt.Errorf("%s: set its files aside: %w", reason, err)
	}
	f.opts.Logger.Warn(reason+": starting as a new, empty member", "old_data", f.dir.join(id.SetAside))
	return id, nil
}

// whyUnreliable returns an empty text if the member has forgotten nothing.
func (f *Folder) whyUnreliable(id Identity, boot string) (string, error) {
	if id.UnsyncedOn != "" && id.UnsyncedOn != boot {
		return "the machine went down while the log was unsynced", nil
	}
	if slices.ContainsFunc(storeNames, func(name string) bool { return f.movedAside(id, name) }) {
		return "an earlier run began to set this member's files aside", nil
	}
	name, doubt, err := f.dir.logInDoubt()
	if !doubt && err == nil && !id.VotesDoubled {
		name = voteName
		doubt, err = f.dir.disk.LastWriteInDoubt(f.dir.join(name))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", unreadable(name, err)
	}
	if doubt {
		return damaged(name, errWriteInDoubt).Error(), nil
	}
	return "", nil
}

func (f *Folder) removeStores() (err error) {
	for _, name := range storeNames {
		err = errors.Join(err, f.dir.remove(name))
	}
	return errors.Join(err, f.dir.remove(replayName), f.dir.sync())
}

func asideName(member Identity) string { return "set-aside-" + member.ID }

// movedAside reports whether an interrupted setAside has taken a file from a member.
func (f *Folder) movedAside(member Identity, name string) bool {
	return f.dir.lacks(name) && !f.dir.sub(asideName(member)).lacks(name)
}

// setAside moves a member's files to a subfolder and makes the node a new one. The identity is replaced last, so an
// interrupted move is taken up again.
func (f *Folder) setAside(old Identity) (Identity, error) {
	successor := Identity{ID: NewID(), SetAside: asideName(old), Shard: old.Shard}
	aside := f.dir.sub(successor.SetAside)
	if err := errors.Join(aside.create(), f.dir.remove(replayName), f.dir.sync()); err != nil {
		return old, err
	}
	for _, name := range storeNames {
		err := f.dir.disk.Rename(f.dir.join(name), aside.join(name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return old, err
		}
	}
	if err := errors.Join(writeIdentity(aside, old), f.dir.sync()); err != nil {
		return old, err
	}
	return successor, writeIdentity(f.dir, successor)
}
