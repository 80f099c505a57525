package dump

import (
	"maps"
	"slices"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/internal/meta/access"
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/fsm/setting"
)

// config is the users, and the settings of CONFIG SET: those of which the cluster holds the only copy.
// What flags and config files give is kept wherever those are. No password is written but as a hash.
type config struct {
	users                   acl.Users
	settings                map[string]string
	withUsers, withSettings bool
}

func freezeConfig(s *engine.State) config {
	return config{users: *access.Users(s), settings: s.Layers.Set} // both are replaced, never changed
}

// IncludeUsers adds the users, with the hashes of their passwords. It comes before Plan.
func (b *Backup) IncludeUsers() { b.config.withUsers = true }

// IncludeSettings adds what CONFIG SET has given, less any secret. It comes before Plan.
func (b *Backup) IncludeSettings() { b.config.withSettings = true }

func (c *config) write(w *rdb.Writer) error {
	for _, name := range slices.Sorted(maps.Keys(c.settings)) {
		if s := setting.Find(name); !c.withSettings || s == nil || s.Secret {
			continue
		}
		if err := w.Setting(name, c.settings[name]); err != nil {
			return err
		}
	}
	if !c.withUsers {
		return nil
	}
	requirePass, known := c.settings["requirepass"]
	for _, u := range c.users.Sorted() {
		if err := w.User(u.Name, u.Replacement(requirePass, known)); err != nil {
			return err
		}
	}
	return nil
}
