package fsm

import "github.com/mayfly/mayfly/keyspace"

// Unobserved is the Observer of a machine with no node around it.
type Unobserved struct{}

func (Unobserved) Listening() bool                          { return false }
func (Unobserved) Publish(_, _ []byte, _ bool) int          { return 0 }
func (Unobserved) Changed(int, []byte, Client)              {}
func (Unobserved) Replaced(int)                             {}
func (Unobserved) Expired(keyspace.Deadline)                {}
func (Unobserved) Hidden(int, []byte)                       {}
func (Unobserved) Accessed(*keyspace.DB, int, []byte, bool) {}
func (Unobserved) Usage(*keyspace.DB, []byte) (int64, int)  { return 0, 0 }
func (Unobserved) Workers() int                             { return 1 }
