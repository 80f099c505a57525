package importer

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Output says where a backup goes, and what it holds.
type Output struct {
	// Path is a file, which appears only once it is whole, checked and on disk. StandardStream means Stdout.
	Path   string
	Stdout io.Writer
	// Gzip compresses it. So does a Path that ends in .gz.
	Gzip bool
	// Version is that of the RDB format. Zero means the lowest that holds the data.
	Version int
	// NoUsers leaves out the users, and so the hashes of their passwords.
	NoUsers bool
	// SkipModules leaves out JSON documents and Bloom filters, for a server that cannot load them.
	SkipModules bool

	// part asks a node for its shard's part, and keysOnly for no users or settings.
	part, keysOnly bool
}

// ownerOnly is the mode of every backup.
const ownerOnly = 0o600

func (out *Output) write(fill func(io.Writer) error) error {
	if out.Gzip || strings.HasSuffix(out.Path, ".gz") {
		fill = compressing(fill)
	}
	if out.Path == StandardStream {
		return out.writeStdout(fill)
	}
	if info, err := os.Stat(out.Path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; give - for standard output", out.Path)
	}
	file, err := os.CreateTemp(filepath.Dir(out.Path), filepath.Base(out.Path)+".*.tmp") // its mode is ownerOnly
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }() // gone already, unless something failed
	if err := errors.Join(fill(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), out.Path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(out.Path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// writeStdout treats a file that the shell has opened as one of its own: the shell lets anyone read it.
func (out *Output) writeStdout(fill func(io.Writer) error) error {
	file, isFile := out.Stdout.(*os.File)
	if !isFile {
		return fill(out.Stdout)
	}
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case isTerminal(info):
		return errors.New("standard output is a terminal or a device: send it to a file or a pipe")
	case !info.Mode().IsRegular():
		return fill(file)
	}
	if err := file.Chmod(ownerOnly); err != nil && !out.NoUsers {
		return fmt.Errorf("keep others from reading the hashes of passwords: %w; --no-users leaves them out", err)
	}
	return errors.Join(fill(file), file.Sync())
}

func compressing(fill func(io.Writer) error) func(io.Writer) error {
	return func(to io.Writer) error {
		buffered := bufio.NewWriterSize(to, readBufferBytes)
		// The node keeps old copies of what is written for as long as this takes.
		packer, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // the level is valid
		if err := fill(packer); err != nil {
			return err // with no proper end, the output cannot pass for whole
		}
		return errors.Join(packer.Close(), buffered.Flush())
	}
}
