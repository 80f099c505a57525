package rdb

import (
	"cmp"
	"errors"
	"fmt"
)

// A fault is of one of two kinds. If a length or a type is wrong, nothing after it can be found. But if
// only a value's content is wrong, or belongs to a module, the reader still knows where it ends.

// Skipper is a Visitor that lets a file be read past values of the second kind.
type Skipper interface {
	Visitor
	// Skipped follows such a value, some of whose pieces may have been visited. The key is nil for a
	// module's data that belongs to no key.
	Skipped(key *Key, cause string) error
}

// reject is fail for a fault in a value's content.
func (d *decoder) reject(format string, args ...any) {
	if d.ok() {
		window := d.window
		d.fail(format, args...)
		d.passOver(window)
	}
}

// passOver turns the failure that has just happened into the value's rejection, if the reader skips those.
// The window is the input's from before the failure.
func (d *decoder) passOver(window []byte) {
	var fault *FormatError
	if !errors.As(d.err, &fault) {
		return
	}
	fault.Skippable = d.source != nil
	if d.skips {
		d.rejection, d.err, d.window = cmp.Or(d.rejection, fault.Cause), nil, window
	}
}

// finishValue reports what was wrong with the value that has just been read, if anything.
func (f *fileReader) finishValue(key *Key) {
	var fault *FormatError
	if errors.As(f.err, &fault) && key != nil {
		fault.Cause = fmt.Sprintf("key %.80q in database %d: %s", key.Name, key.DB, fault.Cause)
	}
	if skipper, skips := f.visitor.(Skipper); skips && f.ok() && f.rejection != "" {
		f.stop(skipper.Skipped(key, f.rejection))
	}
	f.rejection = ""
}
