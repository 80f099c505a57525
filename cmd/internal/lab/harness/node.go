package harness

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
)

// A Node is one "mayfly serve" process. It keeps its addresses and its data
// folder across restarts.
type Node struct {
	*Server
	HTTPAddr string
	PeerAddr string
	// ClusterAddr is empty until OpenClusterPorts.
	ClusterAddr string
}

// Node prepares a node without starting it. With no flags it forms a cluster
// of one.
func (l *Lab) Node(name string, flags ...string) (*Node, error) {
	port, err := l.Ports(3)
	if err != nil {
		return nil, err
	}
	n := &Node{Server: l.server(l.Mayfly(name), port), HTTPAddr: Loopback(port + 1), PeerAddr: Loopback(port + 2)}
	n.Args = append([]string{
		"serve", "--id", name, "--dir", n.Dir,
		"--listen", n.Addr, "--http-listen", n.HTTPAddr, "--peer-listen", n.PeerAddr,
	}, flags...)
	return n, nil
}

// StartNode starts a cluster of one and waits until it is ready.
func (l *Lab) StartNode(name string, flags ...string) (*Node, error) {
	n, err := l.Node(name, flags...)
	if err != nil {
		return nil, err
	}
	if err := n.Start(); err != nil {
		return nil, err
	}
	return n, n.WaitReady()
}

var probeClient = &http.Client{Timeout: 2 * probeTimeout, Transport: &http.Transport{DisableKeepAlives: true}}

// Get fetches a path from the node's HTTP port. Any status but 200 is an error.
func (n *Node) Get(path string) (string, error) {
	response, err := probeClient.Get("http://" + n.HTTPAddr + path)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s on %s: %s: %s", path, n.Name, response.Status, body)
	}
	return string(body), err
}

// WaitReady waits until the node has caught up and a quorum answers it.
func (n *Node) WaitReady() error {
	return n.poll(func() error {
		_, err := n.Get("/readyz")
		return err
	})
}

// Wipe kills the node and deletes its data, as the loss of a disk would.
func (n *Node) Wipe() error {
	n.Kill()
	return os.RemoveAll(n.Dir)
}

// Files returns the size of every file in the data folder, by path. A file
// that a running node removes meanwhile is left out.
func (n *Node) Files() (map[string]int64, error) {
	sizes := map[string]int64{}
	err := filepath.WalkDir(n.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			info, err = entry.Info()
			if err == nil {
				sizes[path] = info.Size()
			}
		}
		if os.IsNotExist(err) && path != n.Dir {
			return nil
		}
		return err
	})
	return sizes, err
}
