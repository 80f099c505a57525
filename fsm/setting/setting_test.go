package setting

import (
	"strings"
	"testing"
)

// Settings are replicated as text, so what Get shows must set the same value.
func TestDefaultsSurviveBeingShown(t *testing.T) {
	defaults, err := Resolve()
	if err != nil {
		t.Fatal(err)
	}
	shown := map[string]string{}
	for _, s := range All() {
		shown[s.Name] = s.Get(defaults)
	}
	if again, err := Resolve(shown); err != nil || *again != *defaults {
		t.Errorf("got %+v, %v, want %+v", again, err, defaults)
	}
}

func TestSetAndGet(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"MAXMEMORY", "1GB", "1073741824"},
		{"maxmemory", "1k", "1000"},
		{"maxmemory", "9999999999gb", "argument must be a memory value"},
		{"maxmemory-clients", "2MB", "2097152"},
		{"maxmemory-clients", "5%", "5%"},
		{"maxmemory-clients", "101%", "percentage argument must be less or equal to 100"},
		{"maxmemory-clients", "-1%", "argument must be a memory or percent value"},
		{"maxmemory-policy", "AllKeys-LRU", "allkeys-lru"},
		{"hash-max-ziplist-entries", "7", "7"},
		{"hz", "9999", "500"},
		{"active-expire-effort", "11", "argument must be between 1 and 10 inclusive"},
		{"protected-mode", "maybe", "argument must be 'yes' or 'no'"},
		{"notify-keyspace-events", "KEA", "AKE"},
		{"notify-keyspace-events", "Ex", "xE"},
		{"notify-keyspace-events", "?", "Invalid event class character. Use 'Ag$lshzxeKEtmdn'."},
		{"client-output-buffer-limit", "pubsub 1kb 2 3", "normal 0 0 0 slave 0 0 0 pubsub 1024 2 3"},
	} {
		s, v := Find(c.name), new(Values)
		err := s.Set(v, c.text)
		if got := s.Get(v); err != nil && err.Error() != c.want || err == nil && got != c.want {
			t.Errorf("%s %s: got %s, %v, want %s", c.name, c.text, got, err, c.want)
		}
	}
}

func TestLaterLayerWins(t *testing.T) {
	v, err := Resolve(map[string]string{"hz": "20", "maxmemory": "5"}, map[string]string{"hz": "30"})
	if err != nil || v.Hz != 30 || v.MaxMemory != 5 {
		t.Errorf("got %+v, %v", v, err)
	}
	if _, err := Resolve(map[string]string{"nothing": "1"}); err == nil {
		t.Error("an unknown setting was accepted")
	}
}

func TestClientMemoryLimit(t *testing.T) {
	for _, c := range []struct {
		clients, maxMemory string
		want               int64
	}{
		{"0", "1gb", 0},
		{"1", "0", 128 << 10},
		{"10%", "0", 0},
		{"25%", "1gb", 256 << 20},
		{"100%", "9223372036854775807", 9223372036854775807},
	} {
		v, err := Resolve(map[string]string{"maxmemory-clients": c.clients, "maxmemory": c.maxMemory})
		if err != nil {
			t.Fatal(err)
		}
		if got := v.ClientMemoryLimit(); got != c.want {
			t.Errorf("%s of %s: got %d, want %d", c.clients, c.maxMemory, got, c.want)
		}
	}
}

func FuzzSet(f *testing.F) {
	for _, s := range All() {
		f.Add(s.Name, s.Default)
	}
	f.Add("notify-keyspace-events", "KEg$lshzxetmdn")
	f.Fuzz(func(t *testing.T, name, text string) {
		values, err := Resolve(map[string]string{name: text})
		if err != nil {
			return
		}
		shown := Find(name).Get(values)
		if again, err := Resolve(map[string]string{name: shown}); err != nil || *again != *values {
			t.Errorf("%s %q is shown as %q, which sets %+v, %v", name, text, shown, again, err)
		}
	})
}

// change sets the setting to something other than its value in v.
func change(t *testing.T, s *Setting, v *Values) {
	t.Helper()
	before := *v
	candidates := append(strings.Split(s.Placeholder(), "|"), "7", "7777", "7mb", "7777777", "0.7",
		"KEA", "normal 7 7 7",
		"keys=")
	for _, text := range candidates {
		if s.Set(v, text) == nil && *v != before {
			return
		}
	}
	t.Fatalf("%s takes none of %q", s.Name, candidates)
}

func TestReplicatedHoldsExactlyTheSharedSettings(t *testing.T) {
	for _, s := range All() {
		v, err := Resolve()
		if err != nil {
			t.Fatal(err)
		}
		before := *v.Replicated()
		change(t, s, v)
		if seen := *v.Replicated() != before; seen != s.Shared {
			t.Errorf("%s: Shared is %v, but the state machine sees it: %v", s.Name, s.Shared, seen)
		}
	}
}

func TestEverySettingHasAPlaceholder(t *testing.T) {
	for _, s := range All() {
		if s.Placeholder() == "" {
			t.Errorf("%s has none", s.Name)
		}
	}
}
