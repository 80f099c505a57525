package console

import (
	"io"
	"strconv"

	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node/internal/observe/spell"
)

// Do runs a command, and returns a reply that is a string or a number.
func (s *Session) Do(words ...string) (string, error) {
	r, err := s.do(words...)
	return r.text, err
}

// Setting is one that CONFIG SET can change.
type Setting struct {
	Name    string `json:"name"`
	Value   string `json:"value"`
	Default string `json:"default"`
	Help    string `json:"help"`
}

// Settings lists those that are no secret.
func (s *Session) Settings() (all []Setting, err error) {
	values, err := s.do("CONFIG", "GET", "*")
	for _, row := range setting.All() {
		if !row.Secret && !row.AtStart && row.Reason == "" {
			all = append(all, Setting{row.Name, spell.Value(values.field(row.Name).text), row.Default, row.Help})
		}
	}
	return all, err
}

// Backup starts a backup, with users and settings if the user may read those. The file is valid until Close.
func (s *Session) Backup() (file io.Reader, size int64, err error) {
	words := []string{"SYNC"}
	if s.login.May("ACL", "LIST") {
		words = append(words, "USERS")
	}
	if s.login.May("CONFIG", "GET", "*") {
		words = append(words, "SETTINGS")
	}
	s.send(words...)
	_, text, err := s.header()
	if err == nil {
		size, err = strconv.ParseInt(text, 10, 64)
	}
	return io.LimitReader(s.in, size), size, err
}
