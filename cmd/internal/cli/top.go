package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"
)

func init() {
	register(command{
		name:    "top",
		summary: "watch the cluster's alerts, load, hot keys and busy clients",
		about: `Show what the dashboard's first pages do, for the whole cluster. On a terminal it is drawn again every
two seconds, until Ctrl-C. Otherwise, or with --json, it is printed once. It needs no quorum.`,
		declare: declareTop,
	})
}

const (
	topEvery    = 2 * time.Second
	clearScreen = "\x1b[H\x1b[2J"
)

type overviewReport struct {
	Verdict, Node string
	AtMs          int64 `json:"at_ms"`
	Reasons       []string
	Keys          float64
	MaxMemory     float64 `json:"maxmemory_bytes"`
	Alerts        []struct{ Name, Cause, Step string }
	Growth        *struct {
		Bytes    float64 `json:"bytes_per_s"`
		FullInMs int64   `json:"full_in_ms"`
	}
	Points []struct {
		nodeFigures
		ReadP99  float64 `json:"read_p99_ms"`
		WriteP99 float64 `json:"write_p99_ms"`
		Memory   float64 `json:"memory_bytes"`
	}
	Nodes []struct {
		Name, Role string
		Stale      bool
		Figures    nodeFigures
	}
}

type nodeFigures struct {
	Ops      float64 `json:"ops_per_s"`
	Errors   float64 `json:"errors_per_s"`
	Clients  float64
	Resident float64 `json:"resident_bytes"`
	DiskFree float64 `json:"disk_free_bytes"`
}

type clientsReport struct {
	Clients []struct {
		clientName
		load
		Connections int
		Memory      float64 `json:"memory_bytes"`
	}
}

func declareTop(f *flags) action {
	g := f.group("Flags")
	once := g.Bool("once", false, "print once, even on a terminal")
	most := g.Uint16("limit", 5, "the most `rows` in a table")
	asJSON := g.Bool("json", false, "print the views overview, hot and clients as JSON")
	send := declareOrder(f)

	return func(ctx context.Context, call invocation) error {
		text, views, err := topScreen(ctx, send, int(*most))
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(call, views)
		case *once || !isTerminal(call.stdout):
			return call.print(text)
		}
		for {
			if err := call.print(clearScreen + text); err != nil {
				return err
			}
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(topEvery):
			}
			text, _, err = topScreen(ctx, send, int(*most))
			if err != nil { // the node may be back soon
				text = harmless(err.Error()) + "\n"
			}
		}
	}
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	if !isFile {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&fs.ModeCharDevice != 0
}

func topScreen(ctx context.Context, send sender, most int) (text string, views map[string]json.RawMessage, err error) {
	o, rawOverview, err := report[overviewReport](ctx, send, "OVERVIEW")
	if err != nil {
		return "", nil, err
	}
	h, rawHot, hotErr := report[hotReport](ctx, send, "HOT")
	c, rawClients, clientsErr := report[clientsReport](ctx, send, "CLIENTS")
	if err := cmp.Or(hotErr, clientsErr); err != nil {
		return "", nil, err
	}
	var out page
	o.describe(&out)
	out.table("COMMAND", "CALLS/S", "ERRORS/S", "P50", "P99")
	for _, c := range firstOf(h.Commands, most) {
		out.row(c.Name, figure(c.Calls), figure(c.Errors), millisOf(c.P50), millisOf(c.P99))
	}
	h.keyTable(&out, most)
	out.table("CLIENT", "CONNECTIONS", "COMMANDS/S", "IN/S", "OUT/S", "MEMORY")
	for _, c := range firstOf(c.Clients, most) {
		out.row(c.String(), fmt.Sprint(c.Connections), figure(c.Calls), sizeOf(c.BytesIn), sizeOf(c.BytesOut),
			sizeOf(c.Memory))
	}
	out.line("")
	out.line("The rates of keys and clients are estimates, over the last 30 seconds.")
	out.caveats(h.Hidden, h.Silent)
	return out.String(), map[string]json.RawMessage{"overview": rawOverview, "hot": rawHot, "clients": rawClients}, nil
}

func (o *overviewReport) describe(out *page) {
	out.line("%s, as %s sees it at %s", strings.Join(append([]string{strings.ToUpper(o.Verdict)}, o.Reasons...), "; "),
		o.Node, time.UnixMilli(o.AtMs).Format(time.TimeOnly))
	for _, a := range o.Alerts {
		out.line("ALERT %s: %s", a.Name, a.Cause)
		out.line("  %s", a.Step)
	}
	if len(o.Points) > 0 {
		p, limit := o.Points[len(o.Points)-1], "no maxmemory"
		if o.MaxMemory > 0 {
			limit = shareOf(p.Memory, o.MaxMemory) + " of maxmemory"
		}
		out.line("%s commands/s, %s errors/s; p99 of reads %s, of writes %s", figure(p.Ops), figure(p.Errors),
			cmp.Or(millisOf(p.ReadP99), "-"), cmp.Or(millisOf(p.WriteP99), "-"))
		out.line("%s in %s keys, %s", sizeOf(p.Memory), figure(o.Keys), limit)
	}
	if g := o.Growth; g != nil && g.FullInMs > 0 {
		out.line("Growing by %s a minute; full in about %s", sizeOf(60*g.Bytes),
			(time.Duration(g.FullInMs) * time.Millisecond).Round(time.Second))
	} else if g != nil {
		out.line("Growing by %s a minute", sizeOf(60*g.Bytes))
	}
	out.table("NODE", "ROLE", "COMMANDS/S", "ERRORS/S", "CONNECTIONS", "RESIDENT", "FREE DISK")
	for _, n := range o.Nodes {
		if f := n.Figures; n.Stale {
			out.row(n.Name, "unreachable", "", "", "", "", "")
		} else {
			out.row(n.Name, n.Role, figure(f.Ops), figure(f.Errors), figure(f.Clients),
				sizeOf(f.Resident), sizeOf(f.DiskFree))
		}
	}
}
