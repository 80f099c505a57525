//go:build integration

package clients

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// Debian's packages serve Debian's interpreters, whatever comes first in PATH.
const (
	python = "/usr/bin/python3"
	ruby   = "/usr/bin/ruby"
	php    = "/usr/bin/php"
)

// requireClient runs a command that succeeds if a client is installed.
func requireClient(t *testing.T, probe ...string) {
	if out, err := exec.Command(probe[0], probe[1:]...).CombinedOutput(); err != nil {
		harness.Unavailable(t, fmt.Errorf("%q: %w\n%s", probe, err, out))
	}
}

// scriptedSite returns a site whose folder holds the scripts of testdata, and a
// documented example in the file that they load.
func scriptedSite(t *testing.T, heading, file string, probe ...string) *site {
	requireClient(t, probe...)
	s := newSite(t)
	must(t, os.CopyFS(s.lab.Dir(), os.DirFS("testdata")))
	must(t, os.WriteFile(s.path(file), []byte(s.example(heading)), 0o600))
	return s
}

func pythonSite(t *testing.T, heading, module string) *site {
	return scriptedSite(t, heading, "example.py", python, "-c",
		"import importlib.util as u; assert u.find_spec('"+module+"')")
}

// start runs a program in the site's folder, and returns its output so far.
func (s *site) start(name, program string, args ...string) func() string {
	s.Helper()
	p := s.lab.Command(name, program, args...)
	must(s.T, p.Start())
	return p.Output
}

func TestRedisPy(t *testing.T) {
	s := pythonSite(t, "redis-py", "redis")
	s.throughFollower(s.start("client", python, "locks.py"), "ConnectionError")
}

func TestRedisPySentinel(t *testing.T) {
	s := pythonSite(t, "redis-py with Sentinel", "redis")
	s.throughSentinel(s.start("client", python, "locks.py"))
}

func TestDjango(t *testing.T) {
	s := pythonSite(t, "Django", "django_redis")
	s.throughFollower(s.start("client", python, "django_cache.py"), "ConnectionError")
}

func TestCelery(t *testing.T) {
	s := pythonSite(t, "Celery", "celery")
	// Threads, unlike forked children, end when the worker is killed.
	worker := s.lab.Command("worker", python, "-m", "celery", "--app", "celery_tasks", "worker", "--pool", "threads",
		"--concurrency", "2")
	must(t, worker.Start())
	// After a reconnection Celery 5.2 may stop asking for tasks, from Redis too.
	s.fragileWorker = worker
	s.throughFollower(s.start("client", python, "celery_tasks.py"), "ConnectionError")
}

func TestRQ(t *testing.T) {
	s := pythonSite(t, "RQ", "rq")
	s.idleWorkers = 1
	s.start("worker", python, "/usr/bin/rq", "worker", "--config", "example")
	s.throughFollower(s.start("client", python, "rq_jobs.py"), "ConnectionError")
}

func TestSidekiq(t *testing.T) {
	s := scriptedSite(t, "Sidekiq", "example.rb", ruby, "-e", "gem 'sidekiq'")
	s.idleWorkers = 2
	s.start("worker", ruby, "/usr/bin/sidekiq", "--require", "./sidekiq_jobs.rb", "--concurrency", "2")
	s.throughFollower(s.start("client", ruby, "sidekiq_jobs.rb"), "Redis::CannotConnectError")
}

func TestPHP(t *testing.T) {
	s := scriptedSite(t, "phpredis", "example.php", php, "--ri", "redis")
	s.throughFollower(s.start("client", php, "sessions.php"), "RedisException")
}
