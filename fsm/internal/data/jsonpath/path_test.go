package jsonpath

import (
	"strings"
	"testing"
	"unicode"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/document"
	"github.com/mayfly/mayfly/keyspace/meter"
)

const shop = `{"n":[0,1,2,3,4],"a-b":{"it's":1,"é\"":2},"limit":2,"pattern":"^t","items":[PAD` +
	`{"id":1,"name":"tea","price":2.0,"tags":["hot"]},{"id":2,"name":"Jam 12","price":3.5,"sale":null},` +
	`{"id":3,"name":"té","price":1,"tags":[],"size":{"w":1,"h":2}}]}`

// roots returns the same values in the small form, and with the root and its items in the large one.
func roots(t testing.TB) (all []document.Value) {
	for _, pad := range []string{"", `"` + strings.Repeat(" ", 2000) + `",`} {
		v, err := document.Parse(nil, []byte(strings.Replace(shop, "PAD", pad, 1)))
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, v.Value)
	}
	return all
}

func TestMatches(t *testing.T) {
	for _, line := range strings.Split(strings.TrimSpace(`
		$.limit -> 2
		limit -> 2
		.n[1] -> 1
		["n"][-1] -> 4
		$.n[5] ->
		$.n[-6] ->
		$.n.limit ->
		$[0] ->
		$.a-b.* -> 1 2
		$.['a-b']["it's", 'é"', 'it\'s', "\u00e9\""] -> 1 2 1 2
		$.n[3,0,3] -> 3 0 3
		$.n[1:3] -> 1 2
		$.n[-2:] -> 3 4
		$.n[3:1] ->
		$.n[::2] -> 0 2 4
		$.n[::-2] -> 4 2 0
		$.n[3:0:-1] -> 3 2 1
		$.n[::0] ->
		$.n[-9223372036854775808:9223372036854775807:9223372036854775807] -> 0
		$..id -> 1 2 3
		$.items[-1]..* -> 3 "té" 1 [] {"w":1,"h":2} 1 2
		$..tags[0] -> "hot"
		$.n[?@>2] -> 3 4
		$.a-b[?(@ >= 2)] -> 2
		$.items[?(@.price == 2)].id -> 1
		$.items[?(@.price <= $.limit)].id -> 1 3
		$.items[?(@.id && @.price != 1)].id -> 1 2
		$.items[?(@.sale)].id -> 2
		$.items[?(@.sale == null)].id -> 2
		$.items[?(!@.tags)].id -> 2
		$.items[?(@.id==1 || @.id==2 && @.price<0)].id -> 1
		$.items[?((@.id==1 || @.id==2) && !(@.price<3))].id -> 2
		$.items[?(@.name > 'tea')].id -> 3
		$.items[?(@.name < 5)].id ->
		$.items[?(@.size == $.items[-1].size)].id -> 3
		$.items[?(@.tags[?(@ == "hot")])].id -> 1
		$.items[?(@.name =~ "(?i)^jam \d+")].id -> 2
		$.items[?(@.name =~ $.pattern)].id -> 1 3
		$.items[?match(@.name, 't|t.')].id -> 3
		$.items[?search(@.name, 'a')].id -> 1 2
		$.items[?length(@.name) == 2].id -> 3
		$.items[?count(@.*) == 5].id -> 3
		$.items[?value(@..h) == 2].id -> 3`), "\n") {
		source, want, _ := strings.Cut(strings.TrimSpace(line), " ->")
		path, err := Parse(nil, []byte(source))
		if err != nil {
			t.Errorf("%s: %v", source, err)
			continue
		}
		for _, root := range roots(t) {
			matches, err := path.Select(nil, root)
			var got []byte
			for _, match := range matches {
				got = match.Append(append(got, ' '))
			}
			if err != nil || string(got) != want {
				t.Errorf("%s in %d bytes gave%s (%v), want%s", source, root.Len(), got, err, want)
			}
		}
	}
}

func TestErrorsSayWhere(t *testing.T) {
	for source, want := range map[string]string{
		``:                                  "expected a name at position 1",
		`$.a.`:                              "expected a name at position 5",
		`$.a b`:                             "expected . or [ at position 5",
		`$[1`:                               "expected ] at position 4",
		`$[a]`:                              "a name in quotes, * or ? at position 3",
		`$['a]`:                             "expected ' at position 6",
		`$[?(1)]`:                           "expected a comparison at position 6",
		`$[?(@ = 1)]`:                       "expected ) at position 7",
		`$[?(@ =~ "(")]`:                    "a regular expression of up to 1024 bytes at position 10",
		`$[?` + strings.Repeat("(", 100000): "more than 32 levels of nesting at position 36",
	} {
		if _, err := Parse(nil, []byte(source)); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%.40s gave %v, want %s", source, err, want)
		}
	}
}

// Go's tables decide what \pL and (?i) match, and so which values a write changes.
func TestUnicodeIsPinned(t *testing.T) {
	if unicode.Version != "15.0.0" {
		t.Errorf("this Go has Unicode %s: nodes of two builds would disagree on regular expressions", unicode.Version)
	}
}

// Whatever the path, it ends within its work, and its locations lead to its matches.
func FuzzPath(f *testing.F) {
	f.Add(`$..items[?(@.price > 1 && !(@.name =~ 'a{2}') || length(@.tags) == count($.n[::-2]))]['id',0,1:]`)
	f.Add(`$` + strings.Repeat(`..[?$`, 30) + strings.Repeat(`.x]`, 30))
	f.Add(`items[1].*`)
	all := roots(f)
	f.Fuzz(func(t *testing.T, source string) {
		var m meter.Meter
		m.Start(10_000_000)
		defer func() {
			if value := recover(); value != nil && value != (meter.Exhausted{}) {
				panic(value)
			}
		}()
		path, err := Parse(&m, []byte(source))
		if err != nil {
			return
		}
		for _, root := range all {
			matches, _ := path.Locate(&m, root)
			ed := document.Draft(document.WithRoot(keyspace.Entry{}, document.Parsed{Value: root}))
			for _, match := range matches {
				if !document.Equal(nil, ed.At(match.At), match.Value, true) {
					t.Fatalf("%s is not at %v", match.Append(nil), match.At)
				}
			}
		}
	})
}
