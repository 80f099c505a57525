package cli

import (
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mayfly/mayfly/cmd/internal/cli/redisconf"
)

// declareBorrowing gives --config to a command that does not run the node which the file describes. The
// file may hold the command's own flags, or be a node's. What the command still lacks after that, it takes
// from the node's configuration, in the file or in the environment: where the node is, and how to get in.
func declareBorrowing(f *flags) {
	if f.lookup("config") != nil {
		return
	}
	path := f.group("Config file").String("config", "",
		"`file` with this command's flags as directives, or a node's config file to take addresses and secrets from")
	f.finish = slices.Insert(f.finish, 0, func(own *pflag.FlagSet) error { // it may name the files of secrets
		theirs := newFlags()
		f.node = declareServeFlags(theirs)
		chosen := map[string]redisconf.Directive{}
		f.node.file.claim = func(d redisconf.Directive) bool {
			mine := own.Lookup(d.Name) != nil && theirs.lookup(d.Name) == nil && (d.Name != "user" || len(d.Args) == 1)
			if mine {
				chosen[d.Name] = d
			}
			return mine
		}
		// With no file, a variable that only serve would reject is no reason to fail.
		if _, err := theirs.parse([]string{"--config", *path}); err != nil && *path != "" {
			return err
		}
		if err := setOwnDirectives(own, chosen); err != nil {
			return err
		}
		if own.Lookup("addr") != nil {
			return nil // declareConnection borrows what it needs
		}
		return copySharedFlags(own, theirs)
	})
}

func setOwnDirectives(own *pflag.FlagSet, chosen map[string]redisconf.Directive) error {
	var problems []error
	own.VisitAll(func(flag *pflag.Flag) {
		d, given := chosen[flag.Name]
		if !given || flag.Changed {
			return
		}
		value, err := flagValue(flag, d, nil)
		if err != nil {
			problems = append(problems, err)
		} else if err := own.Set(flag.Name, value); err != nil {
			problems = append(problems, d.Errorf("%w", err))
		}
	})
	return errors.Join(problems...)
}

// copySharedFlags fills in the flags that serve has too. One of another type, such as the
// --timeout of health, shares only its name.
func copySharedFlags(own *pflag.FlagSet, theirs *flags) error {
	var problems []error
	own.VisitAll(func(flag *pflag.Flag) {
		from := theirs.lookup(flag.Name)
		if flag.Changed || from == nil || !from.Changed || from.Value.Type() != flag.Value.Type() {
			return
		}
		if strings.HasSuffix(flag.Name, "-file") && own.Lookup(strings.TrimSuffix(flag.Name, "-file")) != nil {
			return // the secret has been read, and must not beat one on the command line
		}
		value := from.Value.String()
		if list, ok := from.Value.(pflag.SliceValue); ok {
			value = strings.Join(list.GetSlice(), ",")
		}
		problems = append(problems, own.Set(flag.Name, value))
	})
	return errors.Join(problems...)
}

// localAddr is where a program on a node's machine finds the first of its listening addresses.
func localAddr(listen string) (addr string, ok bool) {
	first, _, _ := strings.Cut(listen, ",")
	host, port, err := net.SplitHostPort(strings.TrimPrefix(first, "-"))
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port), err == nil
}
