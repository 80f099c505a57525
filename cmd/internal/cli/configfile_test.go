package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// configure parses serve's flags with a file, and returns a way to read them.
func configure(t testing.TB, text string, args ...string) (value func(name string) string, err error) {
	path := filepath.Join(t.TempDir(), "redis.conf")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	f := newFlags()
	declareServe(f)
	_, err = f.parse(append(args, "--config", path))
	return func(name string) string {
		for _, g := range f.groups {
			if flag := g.Lookup(name); flag != nil {
				return flag.Value.String()
			}
		}
		return "no such flag"
	}, err
}

func TestConfigFileAsPeopleSaveIt(t *testing.T) {
	const clean = `# A comment, which isn't closed
  PORT 7000   # nor is this one's
bind 127.0.0.1 -::1

maxmemory 100mb
MaxMemory	1GB
requirepass "#two words\x21"
hash-max-ziplist-entries '64'
client-output-buffer-limit normal 1mb 0 0
client-output-buffer-limit pubsub 2mb 0 0
appendonly no
appendfsync everysec
loglevel WARNING
join a:1 b:2,c:3
read-replica yes
`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for form, text := range map[string]string{"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark": "\ufeff" + clean, "UTF-16": utf16, "no last line end": strings.TrimSpace(clean)} {
		value, err := configure(t, text)
		if err != nil {
			t.Fatalf("%s: %v", form, err)
		}
		for name, want := range map[string]string{"listen": "127.0.0.1:7000,-[::1]:7000", "maxmemory": "1GB",
			"requirepass": "#two words!", "hash-max-listpack-entries": "64", "fsync": "always", "loglevel": "WARNING",
			"client-output-buffer-limit": "normal 1mb 0 0 pubsub 2mb 0 0",
			"join":                       "[a:1,b:2,c:3]", "read-replica": "true"} {
			if got := value(name); got != want {
				t.Errorf("%s: %s is %q, want %q", form, name, got, want)
			}
		}
	}
}

func TestFlagsBeatTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	t.Setenv("MAYFLY_HZ", "20")
	t.Setenv("MAYFLY_TIMEOUT", "20")
	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte("sesame\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	value, err := configure(t, "hz 30\ntimeout 30\nmaxclients 30\nport 1\ncluster-secret-file "+secret,
		"--hz", "10", "--listen", "localhost:2")
	got := []string{value("hz"), value("timeout"), value("maxclients"), value("listen"), value("cluster-secret")}
	if err != nil || strings.Join(got, " ") != "10 20 30 localhost:2 sesame" {
		t.Error(got, err)
	}
}

func TestConfigFileMistakesNameTheirLine(t *testing.T) {
	for line, want := range map[string]string{
		"maxmemroy 1gb":                  `unknown directive "maxmemroy"`,
		"maxmemory 1 gb":                 "takes one value",
		"maxmemory 1,5gb":                "memory value",
		"maxmemory":                      "needs a value",
		`requirepass "open`:              "unbalanced quotes",
		"port 70000":                     "0 to 65535",
		"port 0":                         "no port",
		"user":                           "a name and its rules",
		"tls-port 6380":                  "needs tls-cert-file",
		"include /no/such/file":          "no such file",
		"bootstrap-expect many":          "bootstrap-expect",
		"rename-command FLUSHALL":        "its new name",
		"replicaof 127.0.0.1 6380":       "mayfly import",
		"SLAVEOF 127.0.0.1 6380":         "mayfly import",
		"loadmodule json.so":             "no modules",
		"cluster-enabled yes":            "cluster mode",
		"databases 257":                  "room for 256",
		"tls-replication yes":            "--cluster-secret",
		"tls-session-caching no":         "tickets",
		"tls-client-key-file-pass x":     "--cluster-secret",
		"hide-user-data-from-log yes":    "may quote a key",
		"unixsocketgroup redis":          "setgid",
		"min-replicas-to-write 1":        "majority",
		"activedefrag perhaps":           "'yes' or 'no'",
		"unixsocketperm 999":             "octal",
		"notify-keyspace-events unknown": "event class",
	} {
		_, err := configure(t, "# first\n"+line+"\n")
		if err == nil || !strings.Contains(err.Error(), "redis.conf:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want line 2 and %s", line, err, want)
		}
	}
}

func TestConfigFileAsAnOperand(t *testing.T) {
	folder := t.TempDir()
	path, log := filepath.Join(folder, "redis.conf"), filepath.Join(folder, "log")
	text := `port 0
unixsocket s
aclfile ""
replicaof no one
activedefrag no
lua-time-limit 100
save 60 1
rename-command KEYS ""
rename-command CONFIG c
`
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	f := newFlags()
	g := f.group("")
	listen := g.String("listen", "", "")
	g.String("unixsocket", "", "")
	g.String("aclfile", "", "")
	file, shared := declareConfigFile(f, g), declareNodeFlags(f, "info")
	if _, err := f.parse([]string{path}); err != nil {
		t.Fatal(err)
	}
	logs, err := file.openLog(log, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	cfg, err := shared.config(logs)
	file.complete(&cfg)
	if err != nil || *listen != "none" || cfg.Settings["rename-command"] != "KEYS= CONFIG=c" ||
		cfg.Settings["busy-reply-threshold"] != "100" {
		t.Errorf("listen is %q, with the settings %v: %v", *listen, cfg.Settings, err)
	}
	if err := os.Remove(log); err != nil { // as when it is rotated
		t.Fatal(err)
	}
	file.warn(cfg)
	if logged, err := os.ReadFile(log); !strings.Contains(string(logged), `directives="lua-time-limit save"`) {
		t.Errorf("logged %q, %v", logged, err)
	}
}
