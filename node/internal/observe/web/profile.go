package web

import (
	"cmp"
	"net/http"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/mayfly/mayfly/fsm/acl"
)

const maxProfileSeconds = 300

// profile stands in for net/http/pprof, which would publish the command line,
// password included, and add routes to any program that embeds a node.
func profile(w http.ResponseWriter, r *http.Request, _ *acl.User) {
	name := r.PathValue("name")
	if p := pprof.Lookup(name); p != nil {
		debug, _ := strconv.Atoi(r.FormValue("debug")) // anything else means the binary form
		_ = p.WriteTo(w, debug)
		return
	} else if name != "profile" {
		http.Error(w, "the profiles are profile (CPU), heap, allocs, goroutine, block, mutex and threadcreate",
			http.StatusNotFound)
		return
	}
	seconds, err := strconv.Atoi(cmp.Or(r.FormValue("seconds"), "30"))
	if err != nil || seconds < 1 || seconds > maxProfileSeconds {
		http.Error(w, "seconds must be from 1 to "+strconv.Itoa(maxProfileSeconds), http.StatusBadRequest)
		return
	}
	if err := pprof.StartCPUProfile(w); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	defer pprof.StopCPUProfile()
	select {
	case <-r.Context().Done():
	case <-time.After(time.Duration(seconds) * time.Second):
	}
}
