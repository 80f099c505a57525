package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/dustin/go-humanize"
)

// What top and keys share: reading the dashboard's views, and laying them out for a terminal.

type sender func(ctx context.Context, args ...string) (string, error)

// report returns a view, both read and as it came.
func report[T any](ctx context.Context, send sender, view string) (read T, raw json.RawMessage, err error) {
	reply, err := send(ctx, "REPORT", view)
	if err != nil {
		return read, nil, err
	}
	if err := json.Unmarshal([]byte(reply), &read); err != nil {
		return read, nil, fmt.Errorf("read the node's report: %w", err)
	}
	return read, json.RawMessage(reply), nil
}

func printJSON[T any](call invocation, value T) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return call.print(string(text) + "\n")
}

// load is the estimated use of a key, a prefix or a client.
type load struct {
	Calls    float64 `json:"calls_per_s"`
	Reads    float64 `json:"reads_per_s"`
	Writes   float64 `json:"writes_per_s"`
	Misses   float64 `json:"misses_per_s"`
	BytesIn  float64 `json:"bytes_in_per_s"`
	BytesOut float64 `json:"bytes_out_per_s"`
}

func (l load) hitRate() string { return shareOf(l.Reads-l.Misses, l.Reads) }

type clientName struct{ Name, User, Library, Host string }

func (c clientName) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s (%s at %s)", c.Name, c.User, c.Host))
}

type hotReport struct {
	Samples int
	Keys    []struct {
		load
		DB      int
		Name    string
		Clients []clientName
	}
	Prefixes []struct {
		load
		DB     int
		Prefix string
	}
	Commands []struct {
		Name   string
		Calls  float64 `json:"calls_per_s"`
		Errors float64 `json:"errors_per_s"`
		P50    float64 `json:"p50_ms"`
		P99    float64 `json:"p99_ms"`
	}
	Hidden bool
	Silent []string
}

func (h *hotReport) keyTable(to *page, most int) {
	to.table("KEY", "DB", "READS/S", "WRITES/S", "HITS", "MOSTLY FROM")
	for _, k := range firstOf(h.Keys, most) {
		var from string
		if len(k.Clients) > 0 {
			from = k.Clients[0].String()
		}
		to.row(k.Name, fmt.Sprint(k.DB), figure(k.Reads), figure(k.Writes), k.hitRate(), from)
	}
}

func firstOf[T any](all []T, most int) []T { return all[:min(len(all), most)] }

func figure(n float64) string {
	if n >= 10 {
		return humanize.Comma(int64(n + 0.5))
	}
	return humanize.FtoaWithDigits(n, 2)
}

func sizeOf(bytes float64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func millisOf(ms float64) string {
	if ms == 0 {
		return ""
	}
	return humanize.FtoaWithDigits(ms, 3) + " ms"
}

func shareOf(part, whole float64) string {
	if whole <= 0 {
		return ""
	}
	return fmt.Sprintf("%.0f%%", 100*part/whole)
}

// page is lines and tables. The node has spelled the names in its reports; whatever else could drive a terminal is
// replaced here.
type page struct{ text strings.Builder }

func harmless(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, text)
}

func (p *page) line(format string, args ...any) {
	p.text.WriteString(harmless(fmt.Sprintf(format, args...)) + "\n")
}

func (p *page) table(columns ...string) {
	p.line("")
	p.row(columns...)
}

func (p *page) row(cells ...string) {
	for i, text := range cells {
		cells[i] = harmless(text)
		if text == "" {
			cells[i] = "-"
		}
	}
	p.text.WriteString(strings.Join(cells, "\t") + "\n")
}

func (p *page) caveats(hidden bool, silent []string) {
	if hidden {
		p.line("Keys that this user may not list are left out.")
	}
	if len(silent) > 0 {
		p.line("No answer from %s, whose clients are missing here.", strings.Join(silent, ", "))
	}
}

func (p *page) String() string {
	var laidOut bytes.Buffer
	table := tabwriter.NewWriter(&laidOut, 0, 0, 2, ' ', 0)
	_, _ = table.Write([]byte(p.text.String())) // a buffer cannot fail
	_ = table.Flush()
	return laidOut.String()
}
