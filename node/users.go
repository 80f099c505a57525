package node

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/node/internal/replica"
)

// User is a user as a config file gives it.
type User struct {
	Name string
	// Rules are those of ACL SETUSER.
	Rules []string
	// Source says where it stands, for errors.
	Source string
}

// readACLFile takes lines as ACL LIST gives them.
func readACLFile(path string) ([]User, error) {
	text, err := os.ReadFile(path)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return nil, fmt.Errorf("aclfile: %w", err)
	}
	var users []User
	var problems []error
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		source := fmt.Sprintf("%s:%d", path, i+1)
		switch words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' }); {
		case len(words) == 0 || words[0][0] == '#':
		case len(words) == 1 || !strings.EqualFold(words[0], "user"):
			problems = append(problems, errors.New(source+": a line must be the word user, a name and its rules"))
		default:
			users = append(users, User{Name: words[1], Rules: words[2:], Source: source})
		}
	}
	return users, errors.Join(problems...)
}

// fileUsers returns the users of ACLFile or Users, or nil if neither is given.
func (c *Config) fileUsers(isCommand func(name []byte) bool) (acl.Users, error) {
	given := c.Users
	var problems []error
	switch {
	case c.ACLFile == "" && len(given) == 0:
		return nil, nil
	case c.ACLFile != "" && len(given) > 0:
		return nil, errors.New("users are given both by aclfile and by user lines: keep one")
	case c.ACLFile != "":
		var err error
		given, err = readACLFile(c.ACLFile)
		problems = append(problems, err)
	}
	users := acl.Users{}
	for _, u := range given {
		built, err := u.build(isCommand)
		if err == nil && users[u.Name] != nil {
			err = errors.New("it is given twice")
		}
		if err != nil {
			text := strings.TrimPrefix(err.Error(), "ERR ")
			problems = append(problems, errors.New(strings.TrimPrefix(u.Source+": user "+u.Name+": "+text, ": ")))
			continue
		}
		users[u.Name] = built
	}
	return users, errors.Join(append(problems, fsm.CheckUsers(users))...)
}

func (u User) build(isCommand func(name []byte) bool) (*acl.User, error) {
	if u.Name == "" || bytes.ContainsAny([]byte(u.Name), " \t\r\n\v\f\x00") {
		return nil, errors.New("a name must be one word")
	}
	var args [][]byte
	for _, rule := range u.Rules {
		args = append(args, []byte(rule))
	}
	rules, err := acl.Prepare(args, "", func(name string) bool { return isCommand([]byte(name)) })
	if err != nil {
		return nil, err
	}
	return (&acl.User{Name: u.Name}).With(rules)
}

// loadUsers is ACL LOAD.
func (n *Node) loadUsers() (replica.UserChange, error) {
	users, err := n.config.Load().fileUsers(n.isCommand)
	if err == nil && users == nil {
		err = errors.New("this node has no aclfile: ACL SETUSER is kept in the cluster's log and survives restarts")
	}
	if err != nil {
		return replica.UserChange{}, err
	}
	return n.replica.LoadUsers(users, true)
}
