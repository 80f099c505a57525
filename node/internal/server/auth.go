package server

import (
	"crypto/sha256"
	"crypto/subtle"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
)

func authCommands() []local {
	return []local{
		{"auth", -2, command.Fast | command.NoAuth | command.NoScript, early | secret, auth, "Logs in."},
	}
}

const errWrongPassword resp.Error = "WRONGPASS invalid username-password pair or user is disabled."

// login is whether a connection has authenticated.
type login struct {
	ok bool
	// A login made before the node had caught up is provisional: the log may
	// hold a newer password, so it is checked again afterwards.
	provisional bool
	password    []byte
}

// Passwordless reports whether clients need no password.
func (s *Server) Passwordless() bool { return s.Settings().RequirePass == "" }

// Accepts reports whether the password is the user's.
func (s *Server) Accepts(user string, password []byte) bool {
	want, got := sha256.Sum256([]byte(s.Settings().RequirePass)), sha256.Sum256(password)
	return user == "default" && (s.Passwordless() || subtle.ConstantTimeCompare(want[:], got[:]) == 1)
}

// logOut gives the connection the standing of a new one.
func (c *session) logOut() {
	c.login = login{provisional: !c.srv.CaughtUp(), ok: c.srv.Passwordless()}
}

func (c *session) logIn(user string, password []byte) error {
	provisional := !c.srv.CaughtUp()
	if !c.srv.Accepts(user, password) {
		// The password may have just been set through another node.
		if c.freshen(); !c.srv.Accepts(user, password) {
			return errWrongPassword
		}
	}
	if c.login = (login{ok: true, provisional: provisional}); provisional {
		c.login.password = password
	}
	return nil
}

func (c *session) loggedIn() bool {
	if c.login.provisional && c.srv.CaughtUp() {
		c.login = login{ok: c.srv.Accepts("default", c.login.password)}
	}
	return c.login.ok || c.srv.Passwordless()
}

// authorize decides whether the connection's user may run the command.
func (c *session) authorize(r *row, _ [][]byte) error {
	if !r.Is(command.NoAuth) && !c.loggedIn() {
		return resp.Error("NOAUTH Authentication required.")
	}
	return nil
}

func auth(c *session, args [][]byte) error {
	user := "default"
	switch {
	case len(args) > 3:
		return resp.ErrSyntax
	case len(args) == 3:
		user = string(args[1])
	case c.srv.Passwordless():
		if c.freshen(); c.srv.Passwordless() {
			return resp.Error("ERR AUTH <password> called without any password configured for the default user. " +
				"Are you sure your configuration is correct?")
		}
	}
	err := c.logIn(user, args[len(args)-1])
	if err == nil {
		c.reply().OK()
	}
	return err
}
