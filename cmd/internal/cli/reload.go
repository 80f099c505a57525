package cli

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node"
)

// reloadable are the flags, beside the settings, whose change node.Reload acts on.
var reloadable = strings.Fields(`config log-level maxmemory-percent aclfile requirepass-file sentinel-password-file
	cluster-secret cluster-secret-file accept-cluster-secret accept-cluster-secret-file
	tls-cert-file tls-key-file tls-ca-cert-file tls-auth-clients tls-protocols`)

// catchHangups keeps SIGHUP from ending the process, until stop is called.
func catchHangups() (hangups <-chan os.Signal, stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP)
	return signals, func() { signal.Stop(signals) }
}

// reloadOn reads the configuration again at each signal. started has the flags that the node started with.
func reloadOn(ctx context.Context, signals <-chan os.Signal, started *flags, n *node.Node, log *slog.Logger) {
	for {
		select {
		case <-signals:
		case <-ctx.Done():
			return
		case <-n.Done():
			return
		}
		if err := reload(started, n, log); err != nil {
			log.Error("the configuration is not reloaded", "error", strings.ReplaceAll(err.Error(), "\n", "; "))
		}
	}
}

func reload(started *flags, n *node.Node, log *slog.Logger) error {
	f := newFlags()
	s := declareServeFlags(f)
	if _, err := f.parse(started.args); err != nil {
		return err
	}
	cfg, err := s.nodeConfig(io.Discard)
	if err != nil {
		return err
	}
	if err := n.Reload(cfg); err != nil {
		return err
	}
	cfg.Logger = log
	s.warn(cfg)
	if waiting := needRestart(started, f); waiting != nil {
		log.Warn("these changes wait for a restart", "flags", strings.Join(waiting, " "))
	}
	log.Info("configuration reloaded")
	return nil
}

func needRestart(started, now *flags) (names []string) {
	for _, group := range now.groups {
		group.VisitAll(func(flag *pflag.Flag) {
			s := setting.Find(flag.Name)
			live := slices.Contains(reloadable, flag.Name) || (s != nil && !s.AtStart)
			if !live && flag.Value.String() != started.lookup(flag.Name).Value.String() {
				names = append(names, flag.Name)
			}
		})
	}
	return names
}
