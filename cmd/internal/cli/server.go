package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/pflag"

	"github.com/mayfly/mayfly/cmd/internal/importer"
	"github.com/mayfly/mayfly/cmd/internal/topology"
)

// server is a Redis, or another Mayfly, that a URL names.
type server struct {
	// With a sentinel, the Addr of the options is only the master's name.
	options  *redis.Options
	sentinel *importer.Sentinel
}

// locate returns the options by which the server can be reached now.
func (s server) locate(ctx context.Context) (*redis.Options, error) {
	if s.sentinel == nil {
		return s.options, nil
	}
	return s.sentinel.Locate(ctx, s.options)
}

// serverFlags go with the flag of the name, which holds a server's URL. Their names start with its.
type serverFlags struct {
	name                           string
	password, authority, cert, key *string
	// sentinelUser and sentinelPassword are nil if the server cannot be behind Sentinel.
	sentinelUser, sentinelPassword *string
}

func declareServer(f *flags, g *pflag.FlagSet, name, role string) *serverFlags {
	return &serverFlags{
		name:     name,
		password: declareSecret(f, g, name+"-password", "the "+role+"'s `password`, if it is not in the URL"),
		authority: g.String(name+"-cacert", "",
			"`file` of authorities to trust for the "+role+", instead of the system's"),
		cert: g.String(name+"-cert", "", "`file` of a client certificate for the "+role),
		key:  g.String(name+"-key", "", "`file` of its key"),
	}
}

// allowSentinel adds the flags of a server that may be behind Sentinel.
func (s *serverFlags) allowSentinel(f *flags, g *pflag.FlagSet) *serverFlags {
	s.sentinelUser = g.String(s.name+"-sentinel-user", "", "the Sentinels' ACL `user`, if not the default one")
	s.sentinelPassword = declareSecret(f, g, s.name+"-sentinel-password", "the Sentinels' `password`")
	return s
}

func (s *serverFlags) parse(text string) (server, error) {
	text, sentinels, master := cutSentinels(text)
	options, err := redis.ParseURL(text)
	if bad := new(url.Error); errors.As(err, &bad) {
		err = errors.New("not a valid URL") // the cause would show the password
	}
	if err != nil {
		return server{}, usagef("--%s: %w", s.name, err)
	}
	if *s.password != "" {
		options.Password = *s.password
	}
	if options.TLSConfig == nil && *s.authority+*s.cert+*s.key != "" {
		return server{}, usagef("--%[1]s-cacert, --%[1]s-cert and --%[1]s-key need a rediss:// URL", s.name)
	} else if options.TLSConfig != nil {
		options.TLSConfig, err = clientTLS(options.TLSConfig.ServerName, *s.authority, *s.cert, *s.key)
	}
	switch {
	case err != nil:
		return server{}, err
	case sentinels == nil && s.sentinelUser != nil && *s.sentinelUser+*s.sentinelPassword != "":
		return server{}, usagef("--%[1]s-sentinel-user and --%[1]s-sentinel-password need a redis+sentinel:// URL",
			s.name)
	case sentinels == nil:
		return server{options: options}, nil
	case s.sentinelUser == nil:
		return server{}, usagef("--%[1]s cannot name Sentinels: give the master, and its replicas in --%[1]s-fallback",
			s.name)
	case master == "":
		return server{}, usagef("--%s: the URL must end in the master's name: redis+sentinel://host:port,.../name",
			s.name)
	}
	sentinel := &importer.Sentinel{Master: master}
	login := &redis.Options{Username: *s.sentinelUser, Password: *s.sentinelPassword, TLSConfig: options.TLSConfig}
	sentinel.Sentinels, err = alsoAt(login, sentinels)
	if err != nil {
		return server{}, usagef("--%s: each Sentinel must be given as host:port", s.name)
	}
	options.Addr = master
	return server{options, sentinel}, nil
}

// cutSentinels takes them out of redis+sentinel://user:password@host:port,host:port/master, and
// leaves an ordinary URL with a stand-in for the host. It leaves any other URL alone.
func cutSentinels(text string) (ordinary string, sentinels []string, master string) {
	scheme, rest, _ := strings.Cut(text, "://")
	scheme, found := strings.CutSuffix(scheme, "+sentinel")
	if !found {
		return text, nil, ""
	}
	login := rest[:strings.LastIndexByte(rest, '@')+1]
	hosts, master, _ := strings.Cut(rest[len(login):], "/")
	return fmt.Sprintf("%s://%smaster", scheme, login), strings.Split(hosts, ","), master
}

// alsoAt returns the options for each of some other addresses.
func alsoAt(options *redis.Options, addrs []string) (all []*redis.Options, err error) {
	for _, addr := range addrs {
		other, err := topology.At(options, addr)
		if err != nil {
			return nil, err
		}
		all = append(all, other)
	}
	return all, nil
}
