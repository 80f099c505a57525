package web

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/resp"
)

const ticketLife = time.Minute

// tickets let a browser save a backup straight to its disk, which takes a GET, though any page can cause a GET.
// The action hands out a ticket, and the download uses it up.
type tickets struct {
	mu     sync.Mutex
	issued map[string]ticket
}

type ticket struct {
	user string
	at   time.Time
}

// issue replaces the user's last ticket.
func (ts *tickets) issue(user string) string {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	maps.DeleteFunc(ts.issued, func(_ string, t ticket) bool { return t.user == user || time.Since(t.at) > ticketLife })
	code := rand.Text()
	ts.issued[code] = ticket{user, time.Now()}
	return code
}

func (ts *tickets) use(code, user string) bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t, found := ts.issued[code]
	delete(ts.issued, code)
	return found && t.user == user && time.Since(t.at) <= ticketLife
}

func (s *Site) offerBackup(o *order) (outcome, error) {
	if !s.may(o.user, "SYNC") {
		return outcome{}, resp.Error("NOPERM this user may not run SYNC")
	}
	if !s.node.Replica.Machine.Standing().Whole() {
		return outcome{}, badRequest{errors.New(`this node has only its own shard's keys: run "mayfly backup"`)}
	}
	return outcome{"The backup is on its way.", "api/v1/backup?ticket=" + s.tickets.issue(o.user.Name)}, nil
}

func (s *Site) downloadBackup(w http.ResponseWriter, r *http.Request, user *acl.User) {
	if !s.tickets.use(r.FormValue("ticket"), user.Name) {
		http.Error(w, "a download needs a new ticket from the action backup", http.StatusForbidden)
		return
	}
	var file io.Reader
	var size int64
	session, err := s.open(r.Context(), r, user, 0)
	if err == nil {
		defer session.Close()
		file, size, err = session.Backup()
	}
	s.record(r, user, "backup", "downloaded a backup", fmt.Sprintf("bytes=%d", size), err)
	if err != nil {
		http.Error(w, err.Error(), statusOf(err))
		return
	}
	name := time.Now().UTC().Format("mayfly-20060102-150405.rdb")
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	_, _ = io.Copy(w, file) // the length tells the browser of a file that ends early
}
