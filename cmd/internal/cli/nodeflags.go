package cli

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"maps"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node"
)

// nodeFlags are the flags that serve and dev share: how a node behaves, as
// opposed to where it lives.
type nodeFlags struct {
	flags     *flags
	base      node.Config
	settings  func() map[string]string
	logLevel  string
	logFormat string
}

func declareNodeFlags(f *flags, logLevel string) *nodeFlags {
	n := &nodeFlags{flags: f}
	g := f.group("Durability and consistency")
	g.StringVar(&n.base.Fsync, "fsync", "always",
		"always syncs a write to disk before it is acknowledged; "+
			"never survives a crash of the process, but not a power cut")
	setPlaceholder(g, "fsync", "always|never")
	g.StringVar(&n.base.Reads, "reads", "linearizable",
		"a linearizable read sees every acknowledged write; a local one is faster, needs no quorum and may be stale")
	setPlaceholder(g, "reads", "linearizable|local")
	g.BoolVar(&n.base.NoReadLease, "no-read-lease", false,
		"as leader, ask a majority before each linearizable read: "+
			"slower, and safe even if the machine is paused together with its clocks")
	g.Int64Var(&n.base.SnapshotBytes, "snapshot-bytes", 0,
		"the least `bytes` of log between snapshots; by default the node chooses")

	g = f.group("Sentinel")
	g.StringSliceVar(&n.base.SentinelNames, "sentinel-name", nil,
		"a `name` under which clients ask for the master; repeat it for several (default mayfly)")

	g = f.group("HTTP")
	g.StringSliceVar(&n.base.HTTPHosts, "http-hosts", nil,
		"further host `names` under which browsers may open the dashboard")
	g.BoolVar(&n.base.DashboardWithoutLogin, "dashboard-without-login", false,
		"let users that have no password see values and take actions on the dashboard")
	g.BoolVar(&n.base.NoKeySampling, "no-key-sampling", false,
		"do not look for hot keys, busy clients, large keys and the memory of prefixes")
	g.BoolVar(&n.base.Pprof, "pprof", false, "serve Go's profiles under /debug/pprof/")

	n.settings = declareSettings(f)
	f.finish = append(f.finish, func(*pflag.FlagSet) error {
		f.noteOverruled("log-level", "loglevel")
		return nil
	})

	g = f.group("Logs, on standard error")
	g.StringVar(&n.logLevel, "log-level", logLevel, "the lowest level to log")
	setPlaceholder(g, "log-level", "debug|info|warn|error")
	g.StringVar(&n.logFormat, "log-format", "text", "the format of a line")
	setPlaceholder(g, "log-format", "text|json")
	return n
}

// declareSettings adds a flag for each setting. The function it returns gives
// only those that the user set, since a default must not override the value
// that a cluster already has.
func declareSettings(f *flags) func() map[string]string {
	g := f.group("Settings, with Redis's names and units, also in CONFIG GET and CONFIG SET")
	for _, s := range setting.All() {
		help := s.Help
		for _, alias := range s.Aliases {
			f.aliases[alias] = s.Name
			help += " (also --" + alias + ")"
		}
		g.String(s.Name, s.Default, help)
		setPlaceholder(g, s.Name, s.Placeholder())
	}
	declareSecretFile(f, g, "requirepass")
	return func() map[string]string {
		given := map[string]string{}
		for _, s := range setting.All() {
			if flag := g.Lookup(s.Name); flag.Changed {
				given[s.Name] = flag.Value.String()
			}
		}
		return given
	}
}

// config returns the parsed flags as a node's configuration that logs to w.
func (n *nodeFlags) config(w io.Writer) (node.Config, error) {
	cfg := n.base
	cfg.Settings = n.settings()
	cfg.Sources = maps.Clone(n.flags.sources)
	cfg.Sources["loglevel"] = cmp.Or(cfg.Sources["loglevel"], cfg.Sources["log-level"], "default")

	var level slog.Level
	var badLevel, badFormat error
	if level.UnmarshalText([]byte(n.logLevel)) != nil {
		badLevel = usagef("--log-level must be debug, info, warn or error, not %q", n.logLevel)
	}
	cfg.LogLevel = new(slog.LevelVar)
	cfg.LogLevel.Set(level)
	cfg.Logger, badFormat = n.logger(w, cfg.LogLevel)
	return cfg, errors.Join(badLevel, badFormat)
}

func (n *nodeFlags) logger(w io.Writer, level slog.Leveler) (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: level}
	switch strings.ToLower(n.logFormat) {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, usagef("--log-format must be text or json, not %q", n.logFormat)
}
