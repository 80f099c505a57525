//go:build integration

package charttest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	corev1 "k8s.io/api/core/v1"
)

// throughService returns a dialer that picks one of a Service's ready pods for each connection.
func (k *kube) throughService(name string) func() (net.Conn, error) {
	service := named[*corev1.Service](k.t, k.objects, name).Spec
	return func() (net.Conn, error) {
		pods := k.readyPods(service.Selector)
		if len(pods) == 0 {
			return nil, errors.New("the Service has no ready pod")
		}
		p := pods[rand.N(len(pods))]
		return p.dial(portOf(p.template, service.Ports[0].TargetPort))
	}
}

func (p *pod) dial(port int32) (net.Conn, error) {
	return net.DialTimeout("tcp", fmt.Sprint(p.ip, ":", port), 2*time.Second)
}

// A login is how a client gets in.
type login struct {
	user, password string
	tls            *tls.Config
}

// client returns a plain Redis client with one connection. It never retries.
func (k *kube) client(as login, dial func() (net.Conn, error)) *redis.Client {
	c := redis.NewClient(&redis.Options{
		Username: as.user, Password: as.password, MaxRetries: -1, PoolSize: 1, ReadTimeout: 10 * time.Second,
		Dialer: func(context.Context, string, string) (net.Conn, error) {
			conn, err := dial()
			if err == nil && as.tls != nil {
				conn = tls.Client(conn, as.tls)
			}
			return conn, err
		},
	})
	k.t.Cleanup(func() { _ = c.Close() })
	return c
}

// A load writes new keys through the Service until the test ends, and remembers those that were acknowledged.
type load struct {
	k  *kube
	as login

	mu       sync.Mutex // guards the rest
	written  []string
	failures map[string]int // since the last check, by kind
}

func (k *kube) startLoad(as login) *load {
	const writers, pause = 4, 25 * time.Millisecond
	l := &load{k: k, as: as, failures: map[string]int{}}
	var writing sync.WaitGroup
	ctx := k.t.Context()
	for writer := range writers {
		c := k.client(as, k.throughService("mayfly"))
		writing.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				key := fmt.Sprint("load:", writer, ":", n)
				l.record(key, c.Set(ctx, key, key, 0).Err())
				time.Sleep(pause)
			}
		})
	}
	k.t.Cleanup(writing.Wait)
	l.check("install")
	return l
}

func (l *load) record(key string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if reply, refused := errors.AsType[redis.Error](err); refused {
		l.failures[reply.Error()]++
	} else if err != nil {
		l.failures["no connection"]++
	} else {
		l.written = append(l.written, key)
	}
}

func (l *load) acknowledged() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.written)
}

// check waits for further writes, and then looks on every ready pod for all that were ever acknowledged.
func (l *load) check(after string) {
	t := l.k.t
	t.Helper()
	keys := l.acknowledged()
	goal := len(keys) + 50
	eventually(t, func() error {
		keys = l.acknowledged()
		if len(keys) < goal {
			return fmt.Errorf("after %s, writes have stopped", after)
		}
		return nil
	})
	for _, p := range l.k.readyPods(map[string]string{"app.kubernetes.io/name": "mayfly"}) {
		c := l.k.client(l.as, func() (net.Conn, error) { return p.dial(6379) })
		for some := range slices.Chunk(keys, 1000) {
			var values []any
			eventually(t, func() (err error) {
				values, err = c.MGet(t.Context(), some...).Result()
				return err
			})
			for i, key := range some {
				if values[i] != key {
					t.Fatalf("after %s, %s has %v for the acknowledged key %s", after, p.name, values[i], key)
				}
			}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	t.Logf("after %s: %d acknowledged writes are all there; failed meanwhile: %v", after, len(keys), l.failures)
	clear(l.failures)
}
