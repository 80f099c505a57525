package session

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/events/pubsub"
	"github.com/mayfly/mayfly/node/internal/redact"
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

func (s *Server) user(name string) *acl.User { return (*s.backend.Users())[cmp.Or(name, acl.Default)] }

// Passwordless reports whether clients are let in without logging in.
func (s *Server) Passwordless() bool {
	return s.user(acl.Default).Open(s.backend.Settings().RequirePass)
}

// Authenticate returns the user, if the password is one of its own.
func (s *Server) Authenticate(name, password string) *acl.User {
	if u := s.user(name); u != nil && u.Accepts(password, s.backend.Settings().RequirePass) {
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
func (c *Session) logOut() {
	c.login = login{provisional: !c.srv.backend.CaughtUp(), ok: c.srv.Passwordless()}
}

func (c *Session) logIn(name string, password []byte) error {
	next := login{ok: true, provisional: !c.srv.backend.CaughtUp(), password: string(password)}
	if name == "" || c.srv.Authenticate(name, next.password) == nil {
		if err := c.awaitNewestUsers(); err != nil {
			return err
		}
		if name == "" || c.srv.Authenticate(name, next.password) == nil {
			c.logDenial(&acl.Denial{User: c.srv.nameToLog(name, next.password), Reason: "auth", Object: "AUTH"})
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

// awaitNewestUsers comes before a login is refused, which clients take as final. The password may
// have just been set through another node, or be in a part of the log that this one has yet to apply.
func (c *Session) awaitNewestUsers() error {
	if c.awaitCatchUp() != nil {
		return ErrLoading
	}
	c.srv.backend.TryBarrier()
	return nil
}

// nameToLog is the user name of a failed login, unless the client has given a password in its place.
func (s *Server) nameToLog(name, password string) string {
	if s.user(name) != nil {
		return name
	}
	for _, u := range []*acl.User{s.user(acl.Default), s.user(password)} {
		if u == nil {
			continue
		}
		if hashes, _ := u.Passwords(s.backend.Settings().RequirePass); slices.Contains(hashes, acl.Hash(name)) {
			return redact.Mark
		}
	}
	return name
}

func (c *Session) loggedIn() bool {
	if c.login.provisional && c.srv.backend.CaughtUp() {
		c.login = (login{ok: c.srv.Authenticate(c.user, c.login.password) != nil})
		if !c.login.ok {
			c.edit(func() { c.user = "" })
		}
	}
	return c.login.ok || c.current().fallback.Open(c.srv.backend.Settings().RequirePass)
}

// current returns the login, with its accounts as they are now.
func (c *Session) current() *login {
	if users := c.srv.backend.Users(); users != c.login.users {
		c.login.users = users
		c.login.account, c.login.fallback = (*users)[cmp.Or(c.user, acl.Default)], (*users)[acl.Default]
	}
	return &c.login
}

// authorize decides whether the connection's user may run the command.
func (c *Session) authorize(r *Row, args [][]byte) error {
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
		c.logDenial(denial)
		return denial
	}
	return nil
}

// EnforceUsers closes connections whose user is gone, or may no longer hear
// what they subscribe to.
func (s *Server) EnforceUsers() {
	for _, c := range s.allSessions() {
		if !c.stillAllowed() {
			c.conn.Stop()
		}
	}
}

func (c *Session) stillAllowed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	u := c.srv.user(c.user)
	allowed := u != nil
	for kind, names := range c.subscriptions {
		for name := range names {
			allowed = allowed && u.MayHear(name, pubsub.Kind(kind) == pubsub.Pattern)
		}
	}
	return allowed
}

func auth(c *Session, args [][]byte) error {
	name := acl.Default
	switch {
	case len(args) > 3:
		return resp.ErrSyntax
	case len(args) == 3:
		name = string(args[1])
	case c.srv.Passwordless():
		if err := c.awaitNewestUsers(); err != nil {
			return err
		}
		if c.srv.Passwordless() {
			return resp.Error("ERR AUTH <password> called without any password configured for the default user. " +
				"Are you sure your configuration is correct?")
		}
	}
	err := c.logIn(name, args[len(args)-1])
	if err == nil {
		c.Reply().OK()
	}
	return err
}

// logDenial adds to ACL LOG.
func (c *Session) logDenial(d *acl.Denial) {
	where := "toplevel"
	if c.InTransaction() {
		where = "multi"
	}
	c.logDenialIn(where, d)
}

func (c *Session) logDenialIn(where string, d *acl.Denial) {
	c.srv.Denials.Add(d, where, clipForLog(strings.TrimSuffix(c.describe(), "\n")), c.srv.backend.Settings().ACLLogLen)
}
