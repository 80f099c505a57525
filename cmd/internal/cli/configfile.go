package cli

import (
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mayfly/mayfly/cmd/internal/cli/redisconf"
	"github.com/mayfly/mayfly/fsm/setting"
)

// configFile applies a redis.conf to the flags that the command line and the
// environment have left alone. Every flag is a directive of the same name.
type configFile struct {
	path    string
	ignored []string
}

func declareConfigFile(f *flags, g *pflag.FlagSet) *configFile {
	c := new(configFile)
	g.StringVar(&c.path, "config", "", "`file` in the syntax of redis.conf; flags and the environment win over it")
	f.finish = slices.Insert(f.finish, 0, c.apply) // it may name the files of secrets
	return c
}

func (c *configFile) warn(log *slog.Logger) {
	if len(c.ignored) > 0 {
		log.Warn("these Redis directives have no effect in Mayfly",
			"file", c.path, "directives", strings.Join(c.ignored, " "))
	}
}

// Leaving these out would open a server that the file means to restrict.
var refusedDirectives = map[string]string{
	"user":           "create users with ACL SETUSER, which the cluster keeps",
	"aclfile":        "create users with ACL SETUSER, which the cluster keeps",
	"rename-command": "keep users from commands with ACL SETUSER",
}

var logLevels = map[string]string{
	"debug": "debug", "verbose": "info", "notice": "info", "warning": "warn", "nothing": "error",
}

func (c *configFile) apply(all *pflag.FlagSet) error {
	if c.path == "" {
		return nil
	}
	directives, err := redisconf.Read(c.path, readText)
	if err != nil {
		return err
	}
	chosen := map[string]redisconf.Directive{} // the last of each name wins
	for _, d := range directives {
		if err := c.choose(all, d, chosen); err != nil {
			return err
		}
	}
	if err := chooseListener(chosen); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		if d := chosen[name]; !all.Changed(name) {
			if err := all.Set(name, d.Args[0]); err != nil {
				return d.Errorf("%w", err)
			}
		}
	}
	return nil
}

// choose leaves a directive for a flag with one argument, in the flag's syntax.
func (c *configFile) choose(all *pflag.FlagSet, d redisconf.Directive, chosen map[string]redisconf.Directive) error {
	flag := all.Lookup(d.Name)
	switch {
	case refusedDirectives[d.Name] != "":
		return d.Errorf("%s is not supported: %s", d.Name, refusedDirectives[d.Name])
	case d.Name == "bind" && len(d.Args) > 0:
	case d.Name == "port" || d.Name == "tls-port":
		if _, err := strconv.ParseUint(strings.Join(d.Args, " "), 10, 16); err != nil {
			return d.Errorf("%s takes one number from 0 to 65535", d.Name)
		}
	case d.Name == "loglevel":
		level := logLevels[strings.ToLower(strings.Join(d.Args, " "))]
		if level == "" {
			return d.Errorf("loglevel must be debug, verbose, notice, warning or nothing")
		}
		d.Name, d.Args = "log-level", []string{level}
	case flag != nil && d.Name != "config":
		d.Name = flag.Name
		value, err := flagValue(flag, d, chosen[d.Name].Args)
		if err != nil {
			return err
		}
		d.Args = []string{value}
	case len(d.Args) == 0 && (d.Name == "bind" || redisconf.Known(d.Name)):
		return d.Errorf("%s needs a value", d.Name)
	case redisconf.Known(d.Name):
		if !slices.Contains(c.ignored, d.Name) && (d.Name != "databases" || d.Args[0] != "16") {
			c.ignored = append(c.ignored, d.Name)
		}
		return nil
	default:
		return d.Errorf("unknown directive %q", d.Name)
	}
	chosen[d.Name] = d
	return nil
}

func flagValue(flag *pflag.Flag, d redisconf.Directive, earlier []string) (string, error) {
	value := strings.Join(d.Args, " ")
	switch {
	case len(d.Args) == 0:
		return "", d.Errorf("%s needs a value", d.Name)
	case d.Name == "client-output-buffer-limit": // one line for each class
		value = strings.Join(slices.Concat(earlier, d.Args), " ")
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

// chooseListener turns port, tls-port and bind into listen.
func chooseListener(chosen map[string]redisconf.Directive) error {
	plain, secure, bind := chosen["port"], chosen["tls-port"], chosen["bind"]
	maps.DeleteFunc(chosen, func(name string, _ redisconf.Directive) bool {
		return name == "port" || name == "tls-port" || name == "bind"
	})
	on := func(d redisconf.Directive) bool { return d.Args != nil && strings.Trim(d.Args[0], "0") != "" }
	port, hosts := "6379", []string{"127.0.0.1"}
	switch _, certified := chosen["tls-cert-file"]; {
	case on(plain) && on(secure):
		return secure.Errorf("port and tls-port are both set, but clients have one port: set port to 0")
	case on(secure) && !certified:
		return secure.Errorf("tls-port needs tls-cert-file")
	case on(secure):
		port = secure.Args[0]
	case on(plain):
		port = plain.Args[0]
	case plain.Args != nil:
		return plain.Errorf("port 0 leaves clients no port: Mayfly has no Unix socket")
	case bind.Args == nil:
		return nil
	}
	if bind.Args != nil {
		hosts = bind.Args
	}
	if listen, given := chosen["listen"]; given {
		return listen.Errorf("listen and port or bind are both set: keep one")
	}
	chosen["listen"] = redisconf.Directive{Args: []string{listenList(hosts, port)}}
	return nil
}

func listenList(hosts []string, port string) string {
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
