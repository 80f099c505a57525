package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

func mustParse(t testing.TB, text string) Parsed {
	t.Helper()
	v, err := Parse(nil, []byte(text))
	if err != nil {
		t.Fatalf("%.80s: %v", text, err)
	}
	return v
}

func stored(t testing.TB, text string) keyspace.Entry {
	return WithRoot(keyspace.Entry{}, mustParse(t, text))
}

func textOf(e keyspace.Entry) string { return string(Root(e).Append(nil)) }

// joined returns n members between the brackets.
func joined(brackets string, n int, member func(i int) string) string {
	members := make([]string, n)
	for i := range members {
		members[i] = member(i)
	}
	return brackets[:1] + strings.Join(members, ",") + brackets[1:]
}

func TestTextIsMadeCanonical(t *testing.T) {
	many := joined("{}", 40, func(i int) string { return fmt.Sprintf(`"%d":%d`, i, i) })
	for text, want := range map[string]string{
		"\xef\xbb\xbf { \"b\" : [ 1 , { } ] ,\r\n\t\"a\":null } ": `{"b":[1,{}],"a":null}`,
		`{"a":1,"b":{"c":1, "c":2},"\u0061":3}`:                   `{"a":3,"b":{"c":2}}`,
		many[:len(many)-1] + `,"30":0}`:                           strings.Replace(many, `"30":30`, `"30":0`, 1),

		`"\/\u00e9\ud83d\ude00\u0009\u001F\"\u005c"`: `"/é😀\t\u001f\"\\"`,

		`[9223372036854775807,-9223372036854775808]`:  `[9223372036854775807,-9223372036854775808]`,
		`[18446744073709551615,18446744073709551616]`: `[18446744073709551615,1.8446744073709552e19]`,
		`[1.0,1.50,1E2,-0,0.00001,0.000001,1e+16]`:    `[1.0,1.5,100.0,-0.0,0.00001,1e-6,1e16]`,
		`[0.10000000000000001,1e15,1.5e-7,1e-999]`:    `[0.1,1000000000000000.0,1.5e-7,0.0]`,
	} {
		if got := textOf(stored(t, text)); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

func TestErrorsSayWhere(t *testing.T) {
	for text, want := range map[string]string{
		``:                             "expected a value at line 1 column 1",
		"{\n \"a\": tru}":              "expected a value at line 2 column 7",
		`[1,]`:                         "expected a value at line 1 column 4",
		`[1 2]`:                        "expected , or ] at line 1 column 4",
		`{a:1}`:                        "expected a name in double quotes at line 1 column 2",
		`{"a"}`:                        "expected : at line 1 column 5",
		`1 1`:                          "expected the end of the text at line 1 column 3",
		`01`:                           "a number with a leading zero at line 1 column 1",
		`1.`:                           "expected a digit at line 1 column 3",
		`[1e999]`:                      "a number out of range at line 1 column 2",
		`"a`:                           "the text ends inside a string at line 1 column 3",
		"\"\xff\"":                     "bytes that are not UTF-8 at line 1 column 2",
		`"\ud800"`:                     "half of a surrogate pair at line 1 column 2",
		`"\x"`:                         "an unknown escape at line 1 column 2",
		strings.Repeat("[", 1_000_000): "more than 128 levels of nesting at line 1 column 129",
	} {
		if err := Check([]byte(text)); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %s", text, err, want)
		}
	}
}

func TestTextPastTheLimitIsNotRead(t *testing.T) {
	if err := Check(make([]byte, MaxBytes+1)); err != ErrTooLarge {
		t.Errorf("got %v", err)
	}
}

func TestFloatsReadBackTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		f := math.Float64frombits(random.Uint64() &^ (1 << 52)) // never infinite or NaN
		if got := mustParse(t, string(NewFloat(f).text)); got.Kind() != Float || got.Float(nil) != f {
			t.Fatalf("%v came back as %s", f, got.text)
		}
		// A short decimal is not converted, and must be spelt as if it were.
		whole := random.Int64N(1 << random.IntN(40))
		short := mustParse(t, fmt.Sprintf("%d.%0*d", whole, random.IntN(9), random.IntN(999)))
		if want := NewFloat(short.Float(nil)); !bytes.Equal(short.text, want.text) {
			t.Fatalf("%s should be spelt %s", short.text, want.text)
		}
	}
}

// Parse must agree with Go's own reader, and give text that it would leave alone.
func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"a": [1, -2.50e3, true, null], "\u0061b": {"": "\ud83d\ude00\n"}, "a": 0}`))
	f.Add([]byte(joined("[]", 200, func(i int) string { return fmt.Sprintf(`{"n":%d}`, i) })))
	f.Fuzz(func(t *testing.T, text []byte) {
		v, err := Parse(nil, text)
		var want, got any
		theirs := json.Unmarshal(bytes.TrimPrefix(text, []byte(byteOrderMark)), &want)
		if err != nil {
			stricter := func(fault string) bool { return strings.Contains(err.Error(), fault) }
			if theirs == nil && !slices.ContainsFunc([]string{"UTF-8", "surrogate", "nesting"}, stricter) {
				t.Fatalf("refused: %v", err)
			}
			return
		}
		canonical := v.Append(nil)
		if err := errors.Join(theirs, json.Unmarshal(canonical, &got)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("became %s: %v", canonical, err)
		}
		if again := textOf(stored(t, string(canonical))); again != string(canonical) || v.Len() != len(again) {
			t.Fatalf("%s, of length %d, then became %s", canonical, v.Len(), again)
		}
	})
}

// model is a value in the plainest form. brackets is empty for one with no members.
type model struct {
	name, scalar, brackets string
	members                []*model
}

func (m *model) write(b *strings.Builder) {
	if m.brackets == "" {
		b.WriteString(m.scalar)
		return
	}
	b.WriteByte(m.brackets[0])
	for i, member := range m.members {
		if i > 0 {
			b.WriteByte(',')
		}
		if m.brackets == "{}" {
			b.WriteString(`"` + member.name + `":`)
		}
		member.write(b)
	}
	b.WriteByte(m.brackets[1])
}

func (m *model) String() string {
	var b strings.Builder
	m.write(&b)
	return b.String()
}

type modelMaker struct {
	*rand.Rand
	names int
}

func (r *modelMaker) value(width int) *model {
	r.names++
	m := &model{name: fmt.Sprint("n", r.names), scalar: fmt.Sprint(r.IntN(1000))}
	switch kind := r.IntN(200); {
	case width > 0:
		m.brackets = []string{"[]", "{}"}[kind%2]
		for range r.IntN(width) {
			m.members = append(m.members, r.value(max(r.IntN(40)-34, 0)))
		}
	case kind == 0:
		m.name += strings.Repeat("x", 1000+r.IntN(40))
	case kind < 4:
		m.scalar = `"\"],` + strings.Repeat("y", r.IntN(1100)) + `"`
	}
	return m
}

// change makes one random change to both.
func (r *modelMaker) change(t *testing.T, m *model, ed *Editor) {
	var at Location
	for len(m.members) > 0 && r.IntN(2) == 0 {
		if rank := r.IntN(len(m.members)); m.members[rank].brackets != "" {
			m, at = m.members[rank], append(at, rank)
		}
	}
	n, v := len(m.members), r.value([]int{0, 0, 4, 300}[r.IntN(4)])
	rank, parsed := r.IntN(n+1), mustParse(t, v.String())
	var err error
	switch kind := r.IntN(6); {
	case kind == 0 && rank < n:
		v.name = m.members[rank].name
		m.members[rank] = v
		err = ed.Set(append(at, rank), parsed)
	case kind < 3:
		end := min(n, rank+1+r.IntN(1<<r.IntN(11)))
		m.members = slices.Delete(m.members, rank, end)
		ed.Remove(at, rank, end)
	case m.brackets == "{}":
		m.members = append(m.members, v)
		err = ed.Add(at, []byte(v.name), parsed)
	default:
		values := []Parsed{parsed}
		m.members = slices.Insert(m.members, rank, v)
		for range r.IntN(1 << r.IntN(11)) {
			m.members = slices.Insert(m.members, rank+len(values), &model{scalar: "7"})
			values = append(values, Parsed{Value: NewInt(7)})
		}
		err = ed.Insert(at, rank, values)
	}
	if err != nil {
		t.Fatal(err)
	}
	if m.brackets == "{}" && len(m.members) > 0 {
		rank = r.IntN(len(m.members))
		found, foundAt := ed.At(at).Find(nil, []byte(m.members[rank].name))
		if foundAt != rank || string(found.Append(nil)) != m.members[rank].String() {
			t.Fatalf("member %d was found at %d", rank, foundAt)
		}
	}
}

func TestEditsMatchAModel(t *testing.T) {
	for seed := range uint64(6) {
		r := &modelMaker{Rand: rand.New(rand.NewPCG(seed, 0))}
		m := r.value([]int{5, 200, 6000}[seed%3])
		e := stored(t, m.String())
		old, oldText := e, ""
		for step := range 100 {
			edit := Edit
			switch r.IntN(10) {
			case 0:
				edit, old, oldText = Draft, e, textOf(e)
				if e.Object != nil {
					old.Object = e.Object.Clone()
				}
			case 1:
				draft := Draft(e)
				draft.Remove(nil, 0, len(m.members)/2) // and is dropped
			}
			ed := edit(e)
			r.change(t, m, &ed)
			e = ed.Entry()
			want := m.String()
			if textOf(e) != want || Root(e).Len() != len(want) || e.Size(nil) != stored(t, want).Size(nil) {
				t.Fatalf("seed %d, step %d: got %.200s, want %.200s", seed, step, textOf(e), want)
			}
			if oldText != "" && textOf(old) != oldText {
				t.Fatalf("seed %d, step %d: a clone has changed", seed, step)
			}
		}
	}
}

func TestAnObjectOutlivesItsIDs(t *testing.T) {
	e := stored(t, joined("{}", 500, func(i int) string { return fmt.Sprintf(`"%d":0`, i) }))
	Root(e).large.lastID = math.MaxUint32 - 1
	ed := Edit(e)
	for i := 500; i < 504; i++ {
		if err := ed.Add(nil, fmt.Append(nil, i), Parsed{Value: NewInt(0)}); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 504 {
		if _, rank := ed.At(nil).Find(nil, fmt.Append(nil, i)); rank != i {
			t.Fatalf("member %d was found at %d", i, rank)
		}
	}
}

func TestAChangePastALimitChangesNothing(t *testing.T) {
	long := mustParse(t, `"`+strings.Repeat("x", MaxBytes/8)+`"`)
	deep := mustParse(t, strings.Repeat("[", MaxDepth)+strings.Repeat("]", MaxDepth))
	for _, text := range []string{"[0]", joined("[]", 1000, func(int) string { return "0" })} {
		ed := Edit(stored(t, text))
		tooLarge, tooDeep := ed.Insert(nil, 0, slices.Repeat([]Parsed{long}, 8)), ed.Set(Location{0}, deep)
		if tooLarge != ErrTooLarge || tooDeep != ErrTooDeep || textOf(ed.Entry()) != text {
			t.Errorf("%v, %v, and the document is %.80s", tooLarge, tooDeep, textOf(ed.Entry()))
		}
	}
}

func TestAChangeCostsAboutItsPath(t *testing.T) {
	cost := func(n int) meter.Work {
		e := stored(t, joined("{}", n, func(i int) string { return fmt.Sprintf(`"user%d":{"n":1}`, i) }))
		e.Meter = new(meter.Meter)
		e.Meter.Start(meter.Unlimited)
		_, rank := Root(e).Find(e.Meter, []byte("user99"))
		ed := Edit(e)
		if err := ed.Set(Location{rank, 0}, Parsed{Value: NewInt(2)}); err != nil {
			t.Fatal(err)
		}
		return e.Meter.Used()
	}
	if small, large := cost(100), cost(100_000); large > 2*small {
		t.Errorf("a change cost %d among 100 members, and %d among 100,000", small, large)
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemoryStaysWithinThreeTimesTheText(t *testing.T) {
	name := func(i int) string { return strconv.FormatInt(int64(36*36+i), 36) }
	repeated := func(n int, text string) string { return joined("[]", n, func(int) string { return text }) }
	for shape, text := range map[string]string{
		"digits":         repeated(100_000, "1"),
		"records":        repeated(10_000, `{"id":12345,"name":"Ada Lovelace","tags":["a","b"]}`),
		"short names":    joined("{}", 40_000, func(i int) string { return `"` + name(i) + `":1` }),
		"medium objects": repeated(300, joined("{}", 130, func(i int) string { return `"` + name(i) + `":1` })),
		"medium strings": repeated(600, `"`+strings.Repeat("x", 520)+`"`),
	} {
		before := liveHeap()
		e := stored(t, text)
		parsed := liveHeap() - before
		// Removing every other member leaves the nodes as empty as they get.
		ed := Edit(e)
		for rank := Root(e).Count(nil) - 1; rank > 0; rank -= 2 {
			ed.Remove(nil, rank, rank+1)
		}
		e = ed.Entry()
		ratios := []float64{float64(parsed) / float64(len(text)), float64(liveHeap()-before) / float64(Root(e).Len()),
			float64(e.Size(nil)) / float64(Root(e).Len())}
		t.Logf("%s: parsed, thinned out and counted: %.2f", shape, ratios)
		if slices.Max(ratios) > 3 {
			t.Errorf("%s take %.2f times their text", shape, ratios)
		}
		runtime.KeepAlive(text)
	}
}
