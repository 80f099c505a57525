package cli

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

func init() {
	register(command{
		name:    "health",
		summary: "exit 0 if a node is ready",
		about: `Ask a node for /readyz. Exit 0 if it has caught up, a quorum answers it, and it has its vote or is a
read replica; otherwise say why and exit 1. Run with the node's own environment, as in its container,
it needs no flags.`,
		declare: declareHealth,
	})
}

func declareHealth(f *flags) action {
	g := f.group("Flags")
	addr := g.String("http-listen", defaultHTTPAddr, "the node's HTTP `host:port`; a wildcard host means this machine")
	cert := g.String("tls-cert-file", "", "the node's certificate `file`; if set, the probe uses TLS")
	timeout := g.Duration("timeout", 4*time.Second, "how long to wait for the answer")

	return func(ctx context.Context, call invocation) error {
		host, port, err := net.SplitHostPort(*addr)
		if err != nil {
			return usagef("--http-listen: %w", err)
		}
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		ctx, cancel := context.WithTimeout(ctx, *timeout)
		defer cancel()
		scheme := "http"
		if *cert != "" {
			scheme = "https"
		}
		if err := probe(ctx, scheme+"://"+net.JoinHostPort(host, port)); err != nil {
			return fmt.Errorf("not ready: %w", err)
		}
		return call.print("ready\n")
	}
}

func probe(ctx context.Context, site string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, site+"/readyz", nil)
	if err != nil {
		return err
	}
	// A bare transport ignores HTTP_PROXY and follows no redirect: the answer is the node's own.
	// The certificate seldom names the loopback address, and the probe sends no secret.
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("ask %s: %w", request.URL, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 200)) // the status stands without it
	return fmt.Errorf("%s: %q", response.Status, bytes.TrimSpace(reason))
}
