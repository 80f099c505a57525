package fsm

import (
	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/internal/meta/access"
)

// Users returns the users without taking the lock. The pointer changes whenever they do.
func (m *Machine) Users() *acl.Users { return m.users.Load() }

// SetUserOp creates or changes a user with rules from acl.Prepare. It replies as ACL SETUSER.
func SetUserOp(name string, rules ...string) Op {
	args := [][]byte{[]byte(access.SetUser), []byte(name)}
	for _, rule := range rules {
		args = append(args, []byte(rule))
	}
	return Op{Args: args}
}

// DeleteUsersOp replies as ACL DELUSER.
func DeleteUsersOp(names [][]byte) Op {
	return Op{Args: append([][]byte{[]byte(access.DeleteUsers)}, names...)}
}

// CheckUsers returns an error if a state could not hold the users.
func CheckUsers(users acl.Users) error { return access.Check(users) }
