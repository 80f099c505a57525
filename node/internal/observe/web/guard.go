package web

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/fsm/acl"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// userHandler serves a request that has been let in.
type userHandler func(w http.ResponseWriter, r *http.Request, user *acl.User)

func anyUser(h http.Handler) userHandler {
	return func(w http.ResponseWriter, r *http.Request, _ *acl.User) { h.ServeHTTP(w, r) }
}

// admit lets in whom the Redis port would, and keeps other sites' pages out.
func (s *Site) admit(next userHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		if why := s.refusal(r); why != "" {
			http.Error(w, why, http.StatusForbidden)
		} else if user := s.user(r); user == nil && r.Header.Get("Authorization") != "" && s.behind() {
			http.Error(w, "This node is catching up, and may not know the password.", http.StatusServiceUnavailable)
		} else if user == nil {
			askForPassword(w)
		} else {
			next(w, r, user)
		}
	}
}

func askForPassword(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", `Basic realm="Mayfly", charset="UTF-8"`)
	http.Error(w, `a user and password are required; the user of requirepass is "default"`, http.StatusUnauthorized)
}

// guard admits users who may run the command, if one is given.
//
// Until a node has caught up, the log may hold a password that it has not seen,
// so it tells no more than /readyz does. A node that differs from the majority
// had caught up before, and must be able to report the mismatch.
func (s *Site) guard(next userHandler, command ...string) http.HandlerFunc {
	return s.admit(func(w http.ResponseWriter, r *http.Request, user *acl.User) {
		switch {
		case s.behind():
			why := "This node knows no leader, and has not caught up since it started."
			if s.node.Replica.Cluster.Status().LeaderID != "" {
				why = "This node is catching up with the leader."
			}
			http.Error(w, why, http.StatusServiceUnavailable)
		case command != nil && !s.node.Sessions.Permits(user, command...):
			http.Error(w, "this user may not run "+strings.Join(command, " "), http.StatusForbidden)
		default:
			next(w, r, user)
		}
	})
}

func (s *Site) behind() bool {
	return !s.node.Replica.CaughtUp() && s.node.Replica.Audit().Verdict != cluster.Differs
}

// refusal is why no password would get the request in, or empty.
func (s *Site) refusal(r *http.Request) string {
	if s.CertificateRequired && (r.TLS == nil || len(r.TLS.VerifiedChains) == 0) {
		return "a client certificate is required"
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // one that does not parse is not loopback
	if err := s.node.Sessions.CheckProtectedMode(net.TCPAddrFromAddrPort(peer)); err != nil {
		return err.Error()
	}
	// Any site can point a name of its own at this address, and so share its origin.
	if s.node.Sessions.Passwordless() && !s.goesBy(r.Host) {
		return "this node has no password, so it answers only to localhost, IP addresses and the names in --http-hosts"
	}
	if crossOrigin(r) {
		return "pages on other origins may not read this"
	}
	return ""
}

func (s *Site) goesBy(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	same := func(name string) bool { return strings.EqualFold(name, host) }
	_, err := netip.ParseAddr(host)
	return err == nil || same("localhost") || slices.ContainsFunc(s.Hosts, same)
}

// crossOrigin reports whether another origin's page made the request, other than by a link to the dashboard.
func crossOrigin(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "":
		origin := r.Header.Get("Origin")
		return origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host
	}
	return r.URL.Path != "/" || r.Header.Get("Sec-Fetch-Mode") != "navigate"
}

func (s *Site) user(r *http.Request) *acl.User {
	name, password, given := r.BasicAuth()
	if !given && !s.node.Sessions.Passwordless() {
		return nil
	}
	return s.node.Sessions.Authenticate(name, password)
}
