package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/observe/console"
	"github.com/mayfly/mayfly/node/internal/observe/spell"
)

// sessionTimeout bounds the commands of one request, other than a backup.
const sessionTimeout = 20 * time.Second

// locked is why the user may see no values and take no actions, or empty.
func (s *Site) locked(r *http.Request, user *acl.User) string {
	switch {
	case !user.Open(s.node.Replica.Settings().RequirePass):
		return ""
	case !s.WithoutLogin:
		return "Values and actions need a login with a password. Log in as a user that has one, " +
			"or start the node with --dashboard-without-login."
	case !s.goesBy(r.Host):
		// With no password to know, any site could point a name of its own here.
		return "Without a password, values and actions are only for localhost, IP addresses and --http-hosts."
	}
	return ""
}

// unlocked admits users who may see values and take actions. Their permissions are checked for each command.
func (s *Site) unlocked(next userHandler) http.HandlerFunc {
	return s.guard(func(w http.ResponseWriter, r *http.Request, user *acl.User) {
		if why := s.locked(r, user); why != "" {
			http.Error(w, why, http.StatusForbidden)
			return
		}
		next(w, r, user)
	})
}

func (s *Site) whoAmI(w http.ResponseWriter, r *http.Request, user *acl.User) {
	writeJSON(w, struct {
		User    string `json:"user"`
		Locked  string `json:"locked"`
		Samples bool   `json:"samples_keys"`
	}{spell.Name(user.Name), s.locked(r, user), s.node.SampleKeys})
}

// logIn makes the browser ask for a password, which it would not do while the default user has none.
func (s *Site) logIn(w http.ResponseWriter, r *http.Request, user *acl.User) {
	if user.Open(s.node.Replica.Settings().RequirePass) {
		askForPassword(w)
		return
	}
	http.Redirect(w, r, "./", http.StatusSeeOther)
}

// may is Permits for what the dashboard does by itself in place of a command, which a rename takes away too.
func (s *Site) may(user *acl.User, words ...string) bool {
	name, exists := s.node.Replica.Settings().Renames.Original([]byte(words[0]))
	return exists && strings.EqualFold(string(name), words[0]) && s.node.Sessions.Permits(user, words...)
}

func (s *Site) open(ctx context.Context, r *http.Request, user *acl.User, db int) (*console.Session, error) {
	_, password, _ := r.BasicAuth()
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // as in refusal
	return s.Console.Open(ctx, console.Login{User: user.Name, Password: password, From: net.TCPAddrFromAddrPort(from),
		May: func(words ...string) bool { return s.may(user, words...) }}, db)
}

// withSession calls fn with a session of the user.
func withSession[T any](s *Site, r *http.Request, user *acl.User, db int,
	fn func(*console.Session) (T, error)) (result T, err error) {
	ctx, cancel := context.WithTimeout(r.Context(), sessionTimeout)
	defer cancel()
	session, err := s.open(ctx, r, user, db)
	if err != nil {
		return result, err
	}
	defer session.Close()
	return fn(session)
}

// reading serves what fn reads in the request's database.
func reading[T any](s *Site, fn func(*console.Session, *http.Request) (T, error)) http.HandlerFunc {
	return s.unlocked(func(w http.ResponseWriter, r *http.Request, user *acl.User) {
		db, err := s.database(r)
		var result T
		if err == nil {
			result, err = withSession(s, r, user, db, func(c *console.Session) (T, error) { return fn(c, r) })
		}
		if err != nil {
			http.Error(w, err.Error(), statusOf(err))
			return
		}
		writeJSON(w, result)
	})
}

// badRequest is a mistake in a request.
type badRequest struct{ error }

func (s *Site) database(r *http.Request) (int, error) {
	db, err := strconv.Atoi(cmp.Or(r.FormValue("db"), "0"))
	if databases := s.node.Replica.Settings().Databases; err != nil || db < 0 || db >= databases {
		return 0, badRequest{fmt.Errorf("db must be from 0 to %d", databases-1)}
	}
	return db, nil
}

func statusOf(err error) int {
	var reply resp.Error
	isReply := errors.As(err, &reply)
	switch code, _, _ := strings.Cut(string(reply), " "); {
	case errors.Is(err, console.ErrNoKey), errors.Is(err, errNoClient):
		return http.StatusNotFound
	case code == "NOPERM", code == "WRONGPASS", code == "DENIED":
		return http.StatusForbidden
	case code == "CLUSTERDOWN", code == "LOADING", strings.HasPrefix(string(reply), "ERR unknown outcome"):
		return http.StatusServiceUnavailable
	case isReply, errors.As(err, new(badRequest)):
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}

func viewKey(c *console.Session, r *http.Request) (console.View, error) {
	key, err := spell.Parse(r.FormValue("name"))
	if err != nil {
		return console.View{}, badRequest{err}
	}
	return c.View(console.Page{Key: key, Cursor: r.FormValue("cursor"), Path: r.FormValue("path")})
}

func listFeeds(c *console.Session, _ *http.Request) ([]console.Feed, error) { return c.Feeds() }

func listSettings(c *console.Session, _ *http.Request) ([]console.Setting, error) {
	return c.Settings()
}
