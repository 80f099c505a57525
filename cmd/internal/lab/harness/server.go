package harness

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// probeTimeout bounds one question to a server that may be frozen.
const probeTimeout = 2 * time.Second

// A Server is a process that speaks the Redis protocol: Mayfly or Redis.
type Server struct {
	*Process
	Addr     string // for clients
	Dir      string // the data folder
	Password string // what the harness's clients send, if the server wants one

	lab *Lab
}

func (l *Lab) server(p *Process, port int) *Server {
	return &Server{Process: p, Addr: Loopback(port), Dir: filepath.Join(l.dir, p.Name), lab: l}
}

// Options returns client options for the server. Retries are off, so that a
// client neither hides an error nor repeats a write.
func (s *Server) Options() *redis.Options {
	return &redis.Options{
		Addr:                  s.Addr,
		Password:              s.Password,
		MaxRetries:            -1,
		DialerRetries:         1,
		ReadTimeout:           Patience,
		WriteTimeout:          Patience,
		ContextTimeoutEnabled: true,
	}
}

// Client returns a new client, which the lab closes.
func (s *Server) Client() *redis.Client { return s.lab.Client(s.Options()) }

// Client returns a new client with the given options, which the lab closes.
func (l *Lab) Client(options *redis.Options) *redis.Client {
	client := redis.NewClient(options)
	l.own(client)
	return client
}

// ask sends one command on a connection of its own, which no earlier restart
// can have broken.
func (s *Server) ask(command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	client := redis.NewClient(s.Options())
	defer func() { _ = client.Close() }()
	args := make([]any, len(command))
	for i, arg := range command {
		args[i] = arg
	}
	reply, err := client.Do(ctx, args...).Text()
	if err != nil {
		return "", fmt.Errorf("%s on %s: %w", command[0], s.Name, err)
	}
	return reply, nil
}

// Info holds the fields of INFO, from all sections, by name.
type Info map[string]string

// ParseInfo reads a reply to INFO.
func ParseInfo(text string) Info {
	info := Info{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			info[name] = value
		}
	}
	return info
}

// Int returns a field that must be present and a whole number.
func (i Info) Int(name string) (int64, error) {
	n, err := strconv.ParseInt(i[name], 10, 64)
	if err != nil {
		return 0, fmt.Errorf("INFO field %s: %w", name, err)
	}
	return n, nil
}

// Info asks the server for INFO.
func (s *Server) Info() (Info, error) {
	text, err := s.ask("INFO")
	return ParseInfo(text), err
}

// InfoInt asks the server for one numeric field of INFO.
func (s *Server) InfoInt(name string) (int64, error) {
	info, err := s.Info()
	if err != nil {
		return 0, err
	}
	return info.Int(name)
}

// WaitInfo waits until a field of INFO has the given value.
func (s *Server) WaitInfo(name, want string) error {
	return s.poll(func() error {
		info, err := s.Info()
		if err == nil && info[name] != want {
			return fmt.Errorf("%s has %s:%s, want %s", s.Name, name, info[name], want)
		}
		return err
	})
}

// WaitListening waits until the server answers PING, which needs no quorum.
func (s *Server) WaitListening() error {
	return s.poll(func() error {
		_, err := s.ask("PING")
		return err
	})
}

// Digest returns the hash of the server's own copy of the data.
func (s *Server) Digest() (string, error) { return s.ask("DEBUG", "DIGEST") }

// poll is Poll that gives up as soon as the process has ended.
func (s *Server) poll(check func() error) error {
	var ended error
	err := Poll(func() error {
		if !s.Running() {
			ended = fmt.Errorf("%s is not running (%v)", s.Name, s.Wait())
			return nil
		}
		return check()
	})
	return cmp.Or(ended, err)
}

// go-redis logs every failed dial, and here they are routine.
func init() { logging.Disable() }

// Port returns the port of Addr, for command lines.
func (s *Server) Port() string { return s.Addr[strings.LastIndexByte(s.Addr, ':')+1:] }
