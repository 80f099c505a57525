package server

import (
	"cmp"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/pubsub"
)

const (
	errWrongPassword resp.Error = "WRONGPASS invalid username-password pair or user is disabled."
	errNoAuth        resp.Error = "NOAUTH Authentication required."
)

// login is who a connection is.
type login struct {
	ok bool
	// A login made before the node had caught up is provisional: the log may
	// hold a newer password, so it is checked again afterwards.
	provisional bool
	password    string

	// account is the connection's user as of users, or nil if it was deleted.
	// fallback is the default user.
	users             *acl.Users
	account, fallback *acl.User
}

func (s *Server) user(name string) *acl.User { return (*s.Machine.Users())[cmp.Or(name, acl.Default)] }

// Passwordless reports whether clients are let in without logging in.
func (s *Server) Passwordless() bool { return s.user(acl.Default).Open(s.Settings().RequirePass) }

// Authenticate returns the user, if the password is one of its own.
func (s *Server) Authenticate(name, password string) *acl.User {
	if u := s.user(name); u != nil && u.Accepts(password, s.Settings().RequirePass) {
		return u
	}
	return nil
}

// Permits reports whether the user may run the command.
func (s *Server) Permits(u *acl.User, words ...string) bool {
	var args [][]byte
	for _, word := range words {
		args = append(args, []byte(word))
	}
	r, err := s.table.Resolve(args)
	return err == nil && u.Check(&r.Spec, args) == nil
}

// logOut gives the connection the standing of a new one.
func (c *session) logOut() {
	c.login = login{provisional: !c.srv.CaughtUp(), ok: c.srv.Passwordless()}
}

func (c *session) logIn(name string, password []byte) error {
	next := login{ok: true, provisional: !c.srv.CaughtUp(), password: string(password)}
	if name == "" || c.srv.Authenticate(name, next.password) == nil {
		// The password may have just been set through another node.
		c.freshen()
		if name == "" || c.srv.Authenticate(name, next.password) == nil {
			c.srv.denials.add(c, &acl.Denial{User: name, Reason: "auth", Object: "AUTH"})
			return errWrongPassword
		}
	}
	c.login = next
	if !next.provisional {
		c.login.password = ""
	}
	if name == acl.Default {
		name = ""
	}
	c.edit(func() { c.user = name })
	return nil
}

func (c *session) loggedIn() bool {
	if c.login.provisional && c.srv.CaughtUp() {
		c.login = (login{ok: c.srv.Authenticate(c.user, c.login.password) != nil})
		if !c.login.ok {
			c.edit(func() { c.user = "" })
		}
	}
	return c.login.ok || c.current().fallback.Open(c.srv.Settings().RequirePass)
}

// current returns the login, with its accounts as they are now.
func (c *session) current() *login {
	if users := c.srv.Machine.Users(); users != c.login.users {
		c.login.users, c.login.account, c.login.fallback = users, (*users)[cmp.Or(c.user, acl.Default)], (*users)[acl.Default]
	}
	return &c.login
}

// authorize decides whether the connection's user may run the command.
func (c *session) authorize(r *row, args [][]byte) error {
	if r.Is(command.NoAuth) {
		return nil
	} else if !c.loggedIn() {
		return errNoAuth
	}
	if c.current().account == nil {
		c.conn.Stop()
		return errNoAuth
	}
	if denial := c.login.account.Check(&r.Spec, args); denial != nil {
		c.srv.denials.add(c, denial)
		return denial
	}
	return nil
}

// enforceUsers closes connections whose user is gone, or may no longer hear
// what they subscribe to.
func (s *Server) enforceUsers() {
	for _, c := range s.allSessions() {
		c.mu.Lock()
		u := s.user(c.user)
		allowed := u != nil
		for kind, names := range c.subscriptions {
			for name := range names {
				allowed = allowed && u.MayHear(name, pubsub.Kind(kind) == pubsub.Pattern)
			}
		}
		c.mu.Unlock()
		if !allowed {
			c.conn.Stop()
		}
	}
}

func auth(c *session, args [][]byte) error {
	name := acl.Default
	switch {
	case len(args) > 3:
		return resp.ErrSyntax
	case len(args) == 3:
		name = string(args[1])
	case c.srv.Passwordless():
		c.freshen()
		if c.srv.Passwordless() {
			return resp.Error("ERR AUTH <password> called without any password configured for the default user. " +
				"Are you sure your configuration is correct?")
		}
	}
	err := c.logIn(name, args[len(args)-1])
	if err == nil {
		c.reply().OK()
	}
	return err
}
