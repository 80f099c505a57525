package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mayfly/mayfly/cmd/internal/cli/redisconf"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node"
)

// configFile applies a redis.conf to the flags that the command line and the
// environment have left alone. Every flag is a directive of the same name.
type configFile struct {
	path string
	// sources is that of the flags.
	sources map[string]string
	users   []node.User
	// ignored names the directives that ask for something and have no effect.
	ignored []string
	// inert holds the values that CONFIG GET gives back.
	inert map[string]string
	// namesLog says that logfile comes from the file, and logFailure why it cannot be written.
	namesLog   bool
	logFailure error
	// claim, if set, takes the directives that are meant for another command than serve.
	claim func(redisconf.Directive) bool
}

func declareConfigFile(f *flags, g *pflag.FlagSet) *configFile {
	c := &configFile{inert: map[string]string{}, sources: f.sources}
	g.StringVar(&c.path, "config", "", "`file` in the syntax of redis.conf; flags and the environment win over it")
	f.finish = slices.Insert(f.finish, 0, c.apply) // it may name the files of secrets
	return c
}

// complete adds what the file gives that has no flag.
func (c *configFile) complete(cfg *node.Config) {
	maps.Copy(cfg.Settings, c.inert)
	cfg.ConfigFile, cfg.Users = c.path, c.users
}

func (c *configFile) warn(cfg node.Config) {
	if len(c.ignored) > 0 {
		cfg.Logger.Warn("these Redis directives have no effect in Mayfly",
			"file", c.path, "directives", strings.Join(c.ignored, " "))
	}
	if c.logFailure != nil {
		cfg.Logger.Warn("logging to standard error while logfile cannot be written", "error", c.logFailure)
	}
	dump := filepath.Join(cfg.Dir, cmp.Or(c.inert["dbfilename"], "dump.rdb"))
	if _, err := os.Stat(dump); err == nil {
		cfg.Logger.Warn("Redis's data is not loaded at start: use 'mayfly import' once", "file", dump)
	}
}

// These are not settings, and leaving them out would make another server than the file describes.
var refusedDirectives = map[string]string{
	"unixsocketgroup": "give the socket's folder that group and the setgid bit",
	"loadmodule":      "Mayfly has no modules: use Lua scripts or functions",
	"sentinel":        "this is a Sentinel's file, and a node needs only --sentinel-listen",
}

func (c *configFile) apply(all *pflag.FlagSet) error {
	if all.NArg() > 0 {
		if all.Changed("config") && c.path != all.Arg(0) {
			return fmt.Errorf("two config files are given: %s and %s", c.path, all.Arg(0))
		}
		c.path = all.Arg(0)
	}
	if c.path == "" {
		return nil
	}
	directives, err := redisconf.Read(c.path, readText)
	problems := []error{err}
	chosen := map[string]redisconf.Directive{} // the last of each name wins
	for _, d := range directives {
		problems = append(problems, c.choose(all, d, chosen))
	}
	problems = append(problems, chooseListener(chosen, all.Changed("unixsocket")))
	if all.Changed("log-level") {
		delete(chosen, "loglevel") // two names for one thing, and the flag wins
	}
	c.namesLog = !all.Changed("logfile")
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		if d := chosen[name]; !all.Changed(name) {
			if err := all.Set(name, d.Args[0]); err != nil {
				problems = append(problems, d.Errorf("%w", err))
			}
			c.sources[name] = d.Place()
		}
	}
	return errors.Join(problems...)
}

// choose leaves a directive for a flag with one argument, in the flag's syntax.
func (c *configFile) choose(all *pflag.FlagSet, d redisconf.Directive, chosen map[string]redisconf.Directive) error {
	flag := all.Lookup(d.Name)
	switch {
	case c.claim != nil && c.claim(d):
		return nil
	case refusedDirectives[d.Name] != "":
		return d.Errorf("%s is not supported: %s", d.Name, refusedDirectives[d.Name])
	case d.Name == "user" && len(d.Args) == 0:
		return d.Errorf("user needs a name and its rules")
	case d.Name == "user":
		c.users = append(c.users, node.User{Name: d.Args[0], Rules: d.Args[1:], Source: d.Place()})
		return nil
	case d.Name == "bind" && len(d.Args) > 0:
	case d.Name == "port" || d.Name == "tls-port":
		if _, err := strconv.ParseUint(strings.Join(d.Args, " "), 10, 16); err != nil {
			return d.Errorf("%s takes one number from 0 to 65535", d.Name)
		}
	case d.Name == "rename-command":
		if len(d.Args) != 2 || strings.ContainsAny(d.Args[0]+d.Args[1], " \t\r\n") {
			return d.Errorf(`rename-command takes a command and its new name, or "" to remove it`)
		}
		d.Args = []string{strings.Join(append(chosen[d.Name].Args, d.Args[0]+"="+d.Args[1]), " ")}
	case flag != nil && d.Name != "config":
		d.Name = flag.Name
		value, err := flagValue(flag, d, chosen[d.Name].Args)
		if err != nil {
			return err
		}
		d.Args = []string{value}
	case len(d.Args) == 0 && (d.Name == "bind" || redisconf.Known(d.Name) || setting.Find(d.Name) != nil):
		return d.Errorf("%s needs a value", d.Name)
	case setting.Find(d.Name) != nil:
		return c.chooseRedisSetting(d)
	case redisconf.Known(d.Name):
		c.ignore(d.Name)
		return nil
	default:
		return d.Errorf("unknown directive %q", d.Name)
	}
	chosen[d.Name] = d
	return nil
}

// chooseRedisSetting takes a setting that is fixed here, or has no effect. It says nothing of a default.
func (c *configFile) chooseRedisSetting(d redisconf.Directive) error {
	s := setting.Find(d.Name)
	var values setting.Values
	err := s.Set(&values, strings.Join(d.Args, " "))
	switch {
	case err != nil && s.Harmless:
		c.ignore(d.Name)
	case err != nil && s.Reason != "":
		return d.Errorf("%s is not supported: %w", d.Name, err)
	case err != nil:
		return d.Errorf("%s: %w", d.Name, err)
	case s.Reason == "":
		c.inert[s.Name], c.sources[s.Name] = s.Get(&values), d.Place()
		if c.inert[s.Name] != s.Default {
			c.ignore(d.Name)
		}
	}
	return nil
}

func (c *configFile) ignore(name string) {
	if !slices.Contains(c.ignored, name) {
		c.ignored = append(c.ignored, name)
	}
}

func flagValue(flag *pflag.Flag, d redisconf.Directive, earlier []string) (string, error) {
	value := strings.Join(d.Args, " ")
	switch {
	case len(d.Args) == 0:
		return "", d.Errorf("%s needs a value", d.Name)
	case d.Name == "client-output-buffer-limit": // one line for each class
		value = strings.Join(slices.Concat(earlier, d.Args), " ")
	case d.Name == "latency-tracking-info-percentiles": // the numbers need no quotes
	case d.Name == "tls-protocols":
	case flag.Value.Type() == "stringSlice":
		value = strings.Join(strings.Fields(strings.ReplaceAll(value, ",", " ")), ",")
	case len(d.Args) > 1:
		return "", d.Errorf("%s takes one value; put quotes round one that has spaces", d.Name)
	case flag.Value.Type() == "bool":
		value = strings.NewReplacer("yes", "true", "no", "false").Replace(strings.ToLower(value))
	case slices.Contains([]string{"fsync", "reads", "tls-auth-clients"}, d.Name):
		value = strings.ToLower(value)
	}
	if s := setting.Find(d.Name); s != nil {
		if err := s.Set(new(setting.Values), value); err != nil {
			return "", d.Errorf("%s: %w", d.Name, err)
		}
	}
	return value, nil
}

// chooseListener turns port, tls-port and bind into listen and tls-listen.
func chooseListener(chosen map[string]redisconf.Directive, hasSocket bool) error {
	plain, secure, bind := chosen["port"], chosen["tls-port"], chosen["bind"]
	maps.DeleteFunc(chosen, func(name string, _ redisconf.Directive) bool {
		return name == "port" || name == "tls-port" || name == "bind"
	})
	on := func(d redisconf.Directive) bool { return d.Args != nil && strings.Trim(d.Args[0], "0") != "" }
	port, hosts, from := "6379", []string{"127.0.0.1"}, plain
	switch _, certified := chosen["tls-cert-file"]; {
	case on(secure) && !certified:
		return secure.Errorf("tls-port needs tls-cert-file")
	case on(secure) && !on(plain):
		port, from = secure.Args[0], secure
	case on(plain):
		port = plain.Args[0]
	case plain.Args != nil && (hasSocket || chosen["unixsocket"].Args != nil):
		port = ""
	case plain.Args != nil:
		return plain.Errorf("port 0 leaves clients no port: set unixsocket or tls-port")
	case bind.Args == nil:
		return nil
	}
	if bind.Args != nil {
		hosts = bind.Args
	}
	if listen, given := chosen["listen"]; given {
		return listen.Errorf("listen and port or bind are both set: keep one")
	}
	if from.Args == nil {
		from = bind
	}
	from.Args = []string{listenList(hosts, port)}
	chosen["listen"] = from
	if on(plain) && on(secure) {
		secure.Args = []string{listenList(hosts, secure.Args[0])}
		chosen["tls-listen"] = secure
	}
	return nil
}

func listenList(hosts []string, port string) string {
	if port == "" {
		return "none"
	}
	var addrs []string
	for _, word := range hosts {
		host := strings.TrimPrefix(word, "-")
		if host == "*" || host == "0.0.0.0" {
			return net.JoinHostPort("0.0.0.0", port) // Go's wildcard takes both families
		}
		addrs = append(addrs, word[:len(word)-len(host)]+net.JoinHostPort(strings.TrimSuffix(host, "*"), port))
	}
	return strings.Join(addrs, ",")
}
