package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/glob"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/observe/reports"
)

// One request for keys ends once it has a page of them, or has looked at so
// many keys or so many bytes of their names.
const (
	pageKeys     = 25
	visitedKeys  = 2000
	visitedBytes = 1 << 20
	patternBytes = 256
)

// linkedNameBytes is the longest name of a key that, once spelled and escaped, fits in a request's headers.
const linkedNameBytes = 4 << 10

func writeJSON[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // it fails when the client has gone
}

func serveView(view reports.View) userHandler {
	return func(w http.ResponseWriter, _ *http.Request, user *acl.User) {
		text, err := view.JSON(user)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		writeJSON(w, json.RawMessage(text))
	}
}

// millis reads a time or a length of time from the query, and answers one that is malformed.
func millis(w http.ResponseWriter, r *http.Request, name string, fallback int64) (ms int64, ok bool) {
	n, err := strconv.ParseUint(cmp.Or(r.FormValue(name), strconv.FormatInt(fallback, 10)), 10, 43)
	if err != nil {
		http.Error(w, name+" must be a number of milliseconds", http.StatusBadRequest)
	}
	return int64(n), err == nil
}

func (s *Site) memory(w http.ResponseWriter, r *http.Request, user *acl.User) {
	if span, ok := millis(w, r, "span_ms", time.Hour.Milliseconds()); ok {
		writeJSON(w, s.reports.Memory(user, time.Duration(span)*time.Millisecond))
	}
}

func (s *Site) past(w http.ResponseWriter, r *http.Request, user *acl.User) {
	span, ok := millis(w, r, "span_ms", time.Hour.Milliseconds())
	if !ok {
		return
	}
	if to, ok := millis(w, r, "to_ms", s.node.Replica.Cluster.Now()); ok {
		writeJSON(w, s.reports.Past(user, to-span, to))
	}
}

type keyPage struct {
	Cursor uint64   `json:"cursor,string"`
	Keys   []keyRow `json:"keys"`
}

type keyRow struct {
	Name string `json:"name"`
	// FullName is set if Name is cut short, and the whole fits in an address.
	FullName string `json:"full_name,omitempty"`
	Type     string `json:"type"`
	Bytes    int64  `json:"bytes"`
	// TTLMs is -1 for a key with no deadline.
	TTLMs int64 `json:"ttl_ms"`
}

func (s *Site) keys(w http.ResponseWriter, r *http.Request, user *acl.User) {
	db, dbErr := s.database(r)
	cursor, cursorErr := strconv.ParseUint(cmp.Or(r.FormValue("cursor"), "0"), 10, 64)
	pattern := cmp.Or(r.FormValue("match"), "*")
	switch {
	case dbErr != nil:
		http.Error(w, dbErr.Error(), http.StatusBadRequest)
	case cursorErr != nil || cursor >= keyspace.CursorLimit:
		http.Error(w, "cursor must come from an earlier reply", http.StatusBadRequest)
	case len(pattern) > patternBytes:
		http.Error(w, fmt.Sprintf("match may have at most %d bytes", patternBytes), http.StatusBadRequest)
	case db != 0 && !s.node.Sessions.Permits(user, "SELECT", strconv.Itoa(db)):
		http.Error(w, "this user may not run SELECT", http.StatusForbidden)
	case !s.node.Replica.CaughtUp():
		http.Error(w, "this node's copy is being reloaded", http.StatusServiceUnavailable)
	default:
		page, err := s.browse(db, cursor, func(key string) bool {
			return glob.Match(pattern, key) && s.node.Sessions.Permits(user, "TYPE", key)
		})
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		writeJSON(w, page)
	}
}
