package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// logFile opens its file for each line, so that a log can be rotated with no signal.
type logFile struct {
	path string
	// fallback takes a line that the file cannot.
	fallback io.Writer
}

func (l logFile) append(line []byte) error {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	_, err = file.Write(line)
	return errors.Join(err, file.Close())
}

func (l logFile) Write(line []byte) (int, error) {
	if l.append(line) != nil {
		return l.fallback.Write(line)
	}
	return len(line), nil
}

// openLog returns where a node logs. A redis.conf often names a folder that only
// Redis's user may write to, which is no reason to keep the node from starting.
func (c *configFile) openLog(path string, stderr io.Writer) (io.Writer, error) {
	if path == "" {
		return stderr, nil
	}
	file := logFile{path, stderr}
	err := file.append(nil)
	if err != nil && !c.namesLog {
		return nil, fmt.Errorf("--logfile: %w", err)
	}
	c.logFailure = err
	return file, nil
}
