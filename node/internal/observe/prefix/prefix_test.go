package prefix

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/mayfly/mayfly/fsm/glob"
)

func families(key string) (all []string) {
	Each(make([]byte, 0, 200), []byte(key), func(family []byte) { all = append(all, string(family)) })
	return all
}

var examples = map[string]string{
	"counter":                         "",
	"":                                "",
	"123:456":                         "",
	"user:17":                         "user:*",
	"user:17:cart":                    "user:* user:*:cart",
	"user:17:cart:3":                  "user:* user:*:cart:*",
	"user:ann@example.com:cart":       "user:* user:*:cart",
	"cache:v2:page:home":              "cache:* cache:v2:* cache:v2:page:*",
	"page:/product/12":                "page:* page:/product/*",
	"17:profile":                      "*:profile",
	"k17":                             "k*",
	"sess_9f2c41":                     "sess_*",
	"sess_9f2c41:data":                "sess_* sess_*:data",
	"job:6ba7b810-9dad-11d1-80b4:log": "job:* job:*:log",
	"a:b:c:d:e:f":                     "a:* a:b:* a:b:c:* a:b:c:d:*",
	"bin:\x00\xff:x":                  "bin:* bin:*:x",
	"größe:[1]:x":                     "größe:* größe:*:x",
	"a:1:" + strings.Repeat("x", 500): "a:*",
}

func TestFamilies(t *testing.T) {
	for key, want := range examples {
		if got := strings.Join(families(key), " "); got != want {
			t.Errorf("%q is in %q, want %q", key, got, want)
		}
	}
}

func FuzzFamiliesMatchTheirKeys(f *testing.F) {
	for key := range examples {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		all := families(key)
		for i, family := range all {
			if !utf8.ValidString(family) || (family != "" && !glob.Match(family, key)) {
				t.Errorf("%q is no pattern for %q", family, key)
			}
			for _, wider := range Above(family) {
				if !slices.Contains(all[:i], wider) {
					t.Errorf("%q is above %q, but %q is in %q", wider, family, key, all)
				}
			}
		}
	})
}
