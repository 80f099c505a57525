package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/node"
)

func init() {
	register(command{
		name:    "man",
		summary: "print the man page",
		about: `Print the man page, which has every command and flag. The packages install it. To read it here:

  mayfly man | man -l -`,
		declare: func(*flags) action {
			return func(_ context.Context, call invocation) error { return call.print(manPage(catalog())) }
		},
	})
}

const manFrame = `.TH MAYFLY 1 "" "Mayfly %s"
.SH NAME
mayfly \- a replicated cache that speaks the Redis protocol
.SH SYNOPSIS
.B mayfly
.I COMMAND
[flags]
.SH COMMANDS
%s.SH ENVIRONMENT
Every flag is also an environment variable: \-\-some\-flag is MAYFLY_SOME_FLAG. The flag wins.
.SH FILES
.TP
.I /etc/mayfly/mayfly.conf
The config file of the systemd service
.TP
.I /var/lib/mayfly
Its data folder
.TP
.I /usr/share/doc/mayfly/docs/README.md
The manual
.SH EXIT STATUS
0 for success, 1 for a failure, or 2 for a command line that could not be understood.
`

func manPage(entries []entry) string {
	var body strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&body, ".TP\n.B %s\n%s\n", e.name, roff(e.summary))
	}
	// serve goes first, since it is where a reader looks for the flags that it shares.
	serve := slices.IndexFunc(entries, func(e entry) bool { return e.name == "serve" })
	describedUnder := map[option]string{}
	for _, e := range slices.Concat(entries[serve:serve+1], entries[:serve], entries[serve+1:]) {
		usage := slices.Concat([]string{"mayfly", e.name, "[flags]"}, e.operands)
		fmt.Fprintf(&body, ".SH MAYFLY %s\n.B %s\n", strings.ToUpper(e.name), roff(strings.Join(usage, " ")))
		body.WriteString(manParagraphs(e.about) + manOptions(e, describedUnder))
	}
	return fmt.Sprintf(manFrame, node.Version, &body)
}

// manParagraphs keeps the lines of an indented paragraph as they are.
func manParagraphs(about string) (text string) {
	for paragraph := range strings.SplitSeq(about, "\n\n") {
		if strings.HasPrefix(paragraph, " ") {
			text += ".PP\n.nf\n" + roff(paragraph) + "\n.fi\n"
		} else {
			text += ".PP\n" + roff(paragraph) + "\n"
		}
	}
	return text
}

// manOptions only names the flags that an earlier command describes in the same words.
func manOptions(e entry, describedUnder map[option]string) (text string) {
	var group string
	shared := map[string][]string{} // by the command that describes them
	for _, o := range e.options {
		if earlier := describedUnder[o]; earlier != "" {
			shared[earlier] = append(shared[earlier], "--"+o.name)
			continue
		}
		describedUnder[o] = e.name
		if o.group != group {
			group = o.group
			text += ".SS " + roff(group) + "\n"
		}
		text += fmt.Sprintf(".TP\n\\fB%s\\fR%s\n%s\n",
			roff("--"+o.name), roff(strings.TrimRight(" "+string(o.value), " ")), roff(o.description))
	}
	for _, earlier := range slices.Sorted(maps.Keys(shared)) {
		text += fmt.Sprintf(".SS As for mayfly %s\n%s\n", earlier, roff(strings.Join(shared[earlier], ", ")))
	}
	return text
}

var roffEscapes = strings.NewReplacer(`\`, `\e`, `-`, `\-`, `'`, `\(aq`, `"`, `\(dq`, "\n.", "\n\\&.")

// roff escapes text. A dot at the start of a line would make it a request.
func roff(text string) string { return roffEscapes.Replace("\n" + text)[1:] }
