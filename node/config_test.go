package node_test

import (
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/node"
)

func TestRenamedCommands(t *testing.T) {
	c := dial(t, startAlone(t, map[string]string{"rename-command": "FLUSHALL= SET=Put2 put2=write"}).Addr())
	c.expect("WRITE k v", "OK")
	for _, line := range []string{"FLUSHALL", "set k w", "put2 k w"} {
		c.expectMatch(line, `\(error\) ERR unknown command .*`)
	}
	c.expectMatch(`EVAL "return redis.call('flushall')" 0`, `\(error\) ERR Unknown Redis command .*`)
	c.expect(`EVAL "return redis.call('write', 'k', 'x', 'get')" 0`, `"v"`)
	c.do("IMPORT BEGIN name token")
	c.expectMatch("IMPORT APPLY name token 1 here 0 1 flushall", `\(error\) ERR .* rename-command .*`)
	if shown := c.do("CONFIG GET *"); strings.Contains(shown, "put2") {
		t.Error("CONFIG GET gives a new name away")
	}
}

func TestRenamesAreChecked(t *testing.T) {
	for renames, want := range map[string]string{"nosuch=x": "no command nosuch", "set=get": "another command"} {
		const free = "127.0.0.1:0"
		_, err := node.Start(node.Config{Dir: t.TempDir(), Listen: free, HTTPListen: free, PeerListen: free,
			Settings: map[string]string{"rename-command": renames}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", renames, err, want)
		}
	}
}

func TestFewerDatabases(t *testing.T) {
	c := dial(t, startAlone(t, map[string]string{"databases": "2"}).Addr())
	c.expect("SELECT 1", "OK")
	for _, line := range []string{
		"SELECT 2", "MOVE k 2", "COPY k j DB 2", "SWAPDB 0 2", `EVAL "return redis.call('select', 2)" 0`,
	} {
		c.expectMatch(line, `\(error\) ERR DB index is out of range.*`)
	}
}

func TestUnixSocket(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	must(t, err)
	stale.SetUnlinkOnClose(false)
	must(t, stale.Close())

	const free = "127.0.0.1:0"
	n, err := node.Start(node.Config{Dir: t.TempDir(), Listen: "none", HTTPListen: free, PeerListen: free,
		UnixSocket: path, UnixSocketPerm: 0o660, Fsync: "never", Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	ready(t, n)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o660 {
		t.Errorf("got %v, %v, want the mode 660", info, err)
	}
	socket, err := net.Dial("unix", path)
	must(t, err)
	c := wrap(t, socket)
	c.expect("SET k v", "OK")
	c.expectMatch("CLIENT INFO", ".* addr="+path+":0 .*")
}

func TestRedisSettings(t *testing.T) {
	level := new(slog.LevelVar)
	c := dial(t, ready(t, start(t, node.Config{LogLevel: level})).Addr())
	c.expect(`CONFIG SET save "" appendonly yes appendfsync no`, "OK")
	c.expectMatch(`CONFIG SET save "60 1"`, `\(error\) .* every write is kept in the Raft log.*`)
	c.expect("CONFIG SET lua-time-limit 77 loglevel warning", "OK")
	c.expectMatch("CONFIG GET busy-reply-threshold", `.*"77".*`)
	if level.Level() != slog.LevelWarn {
		t.Errorf("the level is %v", level.Level())
	}
}
