package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/glob"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/node/internal/observe/history"
)

// One request for keys ends once it has a page of them, or has looked at so
// many keys or so many bytes of their names.
const (
	pageKeys     = 25
	visitedKeys  = 2000
	visitedBytes = 1 << 20
	patternBytes = 256
)

func writeJSON[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // it fails when the client has gone
}

func (s *Site) overview(w http.ResponseWriter, _ *http.Request, _ *acl.User) {
	writeJSON(w, s.history.Overview())
}

func (s *Site) slowlog(w http.ResponseWriter, _ *http.Request, _ *acl.User) {
	writeJSON(w, s.history.Slowlog())
}

type keyPage struct {
	Cursor uint64   `json:"cursor,string"`
	Keys   []keyRow `json:"keys"`
}

type keyRow struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Bytes int64  `json:"bytes"`
	// TTLMs is -1 for a key with no deadline.
	TTLMs int64 `json:"ttl_ms"`
}

func (s *Site) keys(w http.ResponseWriter, r *http.Request, user *acl.User) {
	db, dbErr := strconv.Atoi(cmp.Or(r.FormValue("db"), "0"))
	cursor, cursorErr := strconv.ParseUint(cmp.Or(r.FormValue("cursor"), "0"), 10, 64)
	pattern := cmp.Or(r.FormValue("match"), "*")
	databases := s.node.Replica.Settings().Databases
	switch {
	case dbErr != nil || db < 0 || db >= databases:
		http.Error(w, fmt.Sprintf("db must be from 0 to %d", databases-1), http.StatusBadRequest)
	case cursorErr != nil || cursor >= keyspace.CursorLimit:
		http.Error(w, "cursor must come from an earlier reply", http.StatusBadRequest)
	case len(pattern) > patternBytes:
		http.Error(w, fmt.Sprintf("match may have at most %d bytes", patternBytes), http.StatusBadRequest)
	case db != 0 && !s.node.Sessions.Permits(user, "SELECT", strconv.Itoa(db)):
		http.Error(w, "this user may not run SELECT", http.StatusForbidden)
	case !s.node.Replica.CaughtUp():
		http.Error(w, "this node's copy is being reloaded", http.StatusServiceUnavailable)
	default:
		writeJSON(w, s.browse(db, cursor, func(key string) bool {
			return glob.Match(pattern, key) && s.node.Sessions.Permits(user, "TYPE", key)
		}))
	}
}

// browse reads this node's own copy, without counting as a use of the keys.
func (s *Site) browse(db int, cursor uint64, wanted func(key string) bool) keyPage {
	page, now := keyPage{cursor, []keyRow{}}, keyspace.Millis(s.node.Replica.Cluster.Now())
	visited, size := 0, 0
	for visited < visitedKeys && size < visitedBytes && len(page.Keys) < pageKeys {
		visited += pageKeys
		var live []keyRow
		s.node.Replica.Machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
			page.Cursor = keys.DB(db).Scan(page.Cursor, pageKeys, func(key []byte, e keyspace.Entry) {
				if e.Deadline.Passed(now) {
					return
				}
				row := keyRow{string(key), e.Type.String(), e.Size(key), -1}
				if e.Deadline != 0 {
					row.TTLMs = int64(e.Deadline) - int64(now)
				}
				live = append(live, row)
			})
		})
		// Patterns are matched outside the lock, so they cannot hold up writes.
		for _, row := range live {
			size += len(row.Name)
			if wanted(row.Name) {
				row.Name = history.Text(row.Name)
				page.Keys = append(page.Keys, row)
			}
		}
		if page.Cursor == 0 {
			break
		}
	}
	return page
}
