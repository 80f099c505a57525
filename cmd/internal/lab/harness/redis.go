package harness

import (
	"errors"
	"os"
	"strconv"
	"strings"
)

// StartRedis starts redis-server from PATH and waits until it answers. It
// saves nothing unless the flags, such as "--appendonly", "yes", say so.
func (l *Lab) StartRedis(name string, flags ...string) (*Server, error) {
	return l.StartRedisProgram("redis-server", name, flags...)
}

// StartRedisProgram is StartRedis for another program that takes Redis's
// flags, such as valkey-server.
func (l *Lab) StartRedisProgram(program, name string, flags ...string) (*Server, error) {
	port, err := l.Ports(1)
	if err != nil {
		return nil, err
	}
	s := l.server(l.Command(name, program), port)
	if err := os.Mkdir(s.Dir, 0o700); err != nil {
		return nil, err
	}
	s.Args = append([]string{
		"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", s.Dir,
		"--save", "", "--enable-debug-command", "local", "--repl-diskless-sync-delay", "0",
	}, flags...)
	if err := s.Start(); err != nil {
		return nil, err
	}
	return s, s.WaitListening()
}

// StartReplicatedRedis starts a primary and two replicas, all with the given
// flags, and waits until the replicas follow. The primary comes first.
func (l *Lab) StartReplicatedRedis(flags ...string) ([]*Server, error) {
	primary, err := l.StartRedis("primary", flags...)
	if err != nil {
		return nil, err
	}
	servers := []*Server{primary}
	for _, name := range []string{"replica1", "replica2"} {
		replica, err := l.StartRedis(name, append([]string{"--replicaof", "127.0.0.1", primary.Port()}, flags...)...)
		if err != nil {
			return nil, err
		}
		if err := replica.WaitInfo("master_link_status", "up"); err != nil {
			return nil, err
		}
		servers = append(servers, replica)
	}
	return servers, primary.poll(func() error {
		info, err := primary.Info()
		if err == nil && strings.Count(info["slave0"]+info["slave1"], "state=online") != 2 {
			return errors.New("the replicas are not both online")
		}
		return err
	})
}
