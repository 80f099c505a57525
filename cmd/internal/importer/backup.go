package importer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/mayfly/mayfly/fsm/rdb"
)

// Backup saves the cluster's data at one moment as an RDB file, of the lowest
// version that holds it if version is zero. The file appears only once it is
// whole, checked and on disk.
func Backup(ctx context.Context, path string, version int, o Options) (*Summary, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.tmp")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(file.Name()) }() // gone already, unless something failed
	summary, err := download(ctx, file, version, &o)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		return nil, err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return nil, err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return summary, errors.Join(folder.Sync(), folder.Close())
}

func download(ctx context.Context, w io.Writer, version int, o *Options) (*Summary, error) {
	t, err := connect(ctx, o)
	if err != nil {
		return nil, err
	}
	defer t.close()
	l, err := dial(ctx, o.Nodes[t.current])
	if err != nil {
		return nil, err
	}
	defer l.close()
	defer context.AfterFunc(ctx, l.close)()
	request := []string{"SYNC"}
	if version != 0 {
		request = append(request, "RDB-VERSION", strconv.Itoa(version))
	}
	reply, err := l.call(request...)
	if err != nil {
		return nil, err
	}
	size, err := bulkLength(reply)
	if err != nil {
		return nil, err
	}
	m := &meter{Reader: io.TeeReader(io.LimitReader(l.in, size), w), total: size}
	defer every(time.Second, func() { o.report("saving: %v", m) })()
	var c census
	header, err := rdb.ReadFile(bufio.NewReaderSize(m, readBufferBytes), &c)
	if err != nil {
		return nil, fmt.Errorf("copy the data from %s: %w", l.conn.RemoteAddr(), err)
	}
	c.Version = header.Version
	return &c.Summary, nil
}
