package e2e

import (
	"bufio"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

func TestClientsCannotUseUpTheFileDescriptors(t *testing.T) {
	lab := newLab(t)
	port, err := lab.Ports(1)
	must(t, err)
	sentinel := harness.Loopback(port)
	n, err := lab.Node("n1", "--sentinel-listen", sentinel)
	must(t, err)
	shell := []string{"-c", `ulimit -n 256 && exec "$@"`, "sh", binary}
	n.Process = lab.Command("limited", "sh", append(shell, n.Args...)...)
	must(t, n.Start())
	must(t, n.WaitReady())
	client := n.Client()
	must(t, client.Set(t.Context(), "k", "before", 0).Err())

	var last net.Conn
	for _, addr := range []string{n.HTTPAddr, sentinel, n.Addr} {
		for range 300 {
			conn, err := net.Dial("tcp", addr)
			must(t, err)
			defer func() { _ = conn.Close() }()
			last = conn
		}
	}
	must(t, last.SetDeadline(time.Now().Add(harness.Patience)))
	if reply, _ := bufio.NewReader(last).ReadString('\n'); reply != "-ERR max number of clients reached\r\n" {
		t.Errorf("the last client got %q", reply)
	}

	must(t, client.Set(t.Context(), "k", "after", 0).Err())
	must(t, client.Save(t.Context()).Err())
	must(t, n.WaitReady())
	text, err := client.Info(t.Context(), "clients").Result()
	must(t, err)
	if info := harness.ParseInfo(text); info["maxclients"] != "112" || info["connected_clients"] != "112" {
		t.Errorf("INFO says:\n%s", text)
	}
	log := n.Output()
	if strings.Count(log, "lowered maxclients") != 1 || strings.Contains(log, "too many open files") {
		t.Errorf("the log is:\n%s", log)
	}
}
