package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

func init() {
	register(command{
		name:    "keys",
		summary: "show the biggest keys, the hottest, or memory by prefix",
		about: `Show what the nodes have found out about the keys of the whole cluster. They look all the time, so
this answers at once and scans nothing. Give one of --biggest, --hottest and --prefixes.`,
		declare: declareKeys,
	})
}

type memoryReport struct {
	Surveyed, Estimated, Hidden bool
	Total                       struct{ Keys, Bytes float64 }
	Read                        int64   `json:"keys_read"`
	Searched                    int64   `json:"keys_searched"`
	TrendMs                     []int64 `json:"trend_ms"`
	Prefixes                    []prefixSize
	Largest                     []struct {
		DB         int
		Name, Type string
		Bytes      float64
		TTLMs      int64 `json:"ttl_ms"`
	}
}

type prefixSize struct {
	DB          int
	Prefix      string
	Within      []string
	Keys, Bytes float64
	NoTTL       float64  `json:"keys_without_ttl"`
	Growth      *float64 `json:"growth_bytes"`
}

func declareKeys(f *flags) action {
	g := f.group("Flags")
	biggest := g.Bool("biggest", false, "the keys that take most memory")
	hottest := g.Bool("hottest", false, "the keys and prefixes that were read and written most in the last 30 seconds")
	prefixes := g.Bool("prefixes", false, "memory, keys, the share with no TTL and the last hour's growth, by prefix")
	most := g.Uint16("limit", 20, "the most `rows` in a table")
	asJSON := g.Bool("json", false, "print all of the report as JSON, instead of a table")
	send := declareOrder(f)

	return func(ctx context.Context, call invocation) error {
		if len(slices.DeleteFunc([]bool{*biggest, *hottest, *prefixes}, func(given bool) bool { return !given })) != 1 {
			return usagef("give one of --biggest, --hottest and --prefixes")
		}
		var out page
		var raw json.RawMessage
		var err error
		if *hottest {
			raw, err = hottestKeys(ctx, send, &out, int(*most))
		} else {
			raw, err = keySizes(ctx, send, &out, int(*most), *biggest)
		}
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(call, raw)
		}
		return call.print(out.String())
	}
}

func hottestKeys(ctx context.Context, send sender, out *page, most int) (json.RawMessage, error) {
	h, raw, err := report[hotReport](ctx, send, "HOT")
	out.line("Estimated from a sample of %s commands in the last 30 seconds.", humanize.Comma(int64(h.Samples)))
	out.caveats(h.Hidden, h.Silent)
	h.keyTable(out, most)
	out.table("PREFIX", "DB", "READS/S", "WRITES/S", "HITS")
	for _, p := range firstOf(h.Prefixes, most) {
		out.row(cmp.Or(p.Prefix, "(no prefix)"), fmt.Sprint(p.DB), figure(p.Reads), figure(p.Writes), p.hitRate())
	}
	return raw, err
}

func keySizes(ctx context.Context, send sender, out *page, most int, singleKeys bool) (json.RawMessage, error) {
	m, raw, err := report[memoryReport](ctx, send, "MEMORY")
	switch {
	case err != nil:
		return nil, err
	case !m.Surveyed:
		return nil, errors.New("no node has looked at its keys: they have just started, or run with --no-key-sampling")
	case singleKeys:
		m.largestTable(out, most)
	default:
		m.prefixTable(out, most)
	}
	return raw, nil
}

func (m *memoryReport) largestTable(out *page, most int) {
	out.line("Searched %s of %s keys so far.", humanize.Comma(m.Searched), figure(m.Total.Keys))
	out.caveats(m.Hidden, nil)
	out.table("KEY", "DB", "TYPE", "MEMORY", "TTL")
	for _, k := range firstOf(m.Largest, most) {
		ttl := "none"
		if k.TTLMs >= 0 {
			const centuryMs = 100 * 365 * 24 * 3600 * 1000 // well within what a Duration holds
			ttl = (time.Duration(min(k.TTLMs, centuryMs)) * time.Millisecond).Round(time.Second).String()
		}
		out.row(k.Name, fmt.Sprint(k.DB), k.Type, sizeOf(k.Bytes), ttl)
	}
}

func (m *memoryReport) prefixTable(out *page, most int) {
	method := "Counted from all keys."
	if m.Estimated {
		method = "Estimated from a sample of " + humanize.Comma(m.Read) + " keys."
	}
	if len(m.TrendMs) > 0 {
		method += " Growth is since " + time.UnixMilli(m.TrendMs[0]).Format(time.TimeOnly) + "."
	}
	out.line("%s in %s keys. %s", sizeOf(m.Total.Bytes), figure(m.Total.Keys), method)
	out.caveats(m.Hidden, nil)
	out.table("PREFIX", "DB", "MEMORY", "SHARE", "KEYS", "NO TTL", "GROWTH")
	m.branches(out, firstOf(m.Prefixes, most), nil, 0)
}

// branches prints the prefixes that lie directly within a parent, or with nil those within none, each with its own.
func (m *memoryReport) branches(out *page, shown []prefixSize, parent *prefixSize, depth int) {
	for i, p := range shown {
		var nearest *prefixSize
		for _, wider := range p.Within {
			j := slices.IndexFunc(shown, func(q prefixSize) bool { return q.DB == p.DB && q.Prefix == wider })
			if j >= 0 {
				nearest = &shown[j]
			}
		}
		if nearest != parent {
			continue
		}
		var growth string
		if p.Growth != nil && *p.Growth >= 0 {
			growth = "+" + sizeOf(*p.Growth)
		} else if p.Growth != nil {
			growth = "-" + sizeOf(-*p.Growth)
		}
		out.row(strings.Repeat("  ", depth)+cmp.Or(p.Prefix, "(no prefix)"), fmt.Sprint(p.DB), sizeOf(p.Bytes),
			shareOf(p.Bytes, m.Total.Bytes), figure(p.Keys), shareOf(p.NoTTL, p.Keys), growth)
		m.branches(out, shown, &shown[i], depth+1)
	}
}
