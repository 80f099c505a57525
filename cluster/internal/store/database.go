package store

import (
	"errors"
	"io/fs"

	"github.com/mayfly/mayfly/cluster/disk"
)

func (d directory) openDatabase(name string, mode disk.Mode) (db disk.Database, err error) {
	err = guarded(func() (err error) {
		db, err = d.disk.OpenDatabase(d.join(name), mode)
		return err
	})
	return db, err
}

// readDatabase lends out a read-only handle on a file that may be damaged.
func (d directory) readDatabase(name string, read func(disk.Database) error) error {
	db, err := d.openDatabase(name, disk.ReadOnly)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // nothing was written
	return guarded(func() error { return read(db) })
}

// openChecked lets check read a file through a read-only handle first. Opening for writing walks every page on a
// goroutine of Bolt's own, where a panic at a damaged page could not be caught.
func (d directory) openChecked(name string, mode disk.Mode, check func(disk.Database) error) (disk.Database, error) {
	if err := d.readDatabase(name, check); err != nil {
		return nil, unreadable(name, err)
	}
	return d.openDatabase(name, mode)
}

// requireDatabase makes sure that a database exists. A new one is made under another name, since a crash can leave
// it half made.
func (f *Folder) requireDatabase(name string, mayCreate bool) error {
	info, err := f.dir.disk.Stat(f.dir.join(name))
	switch {
	case err == nil && info.Size() > 0:
		return nil
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case !mayCreate:
		return damaged(name, errors.New("it is missing or empty"))
	}
	db, err := f.dir.openDatabase(name+tmpSuffix, disk.Unsynced)
	if err != nil {
		return err
	}
	if err := errors.Join(db.Sync(), db.Close()); err != nil {
		return err
	}
	return f.dir.disk.Rename(f.dir.join(name+tmpSuffix), f.dir.join(name))
}
