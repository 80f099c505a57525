package cli

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

const (
	helpColumns = 100
	helpIndent  = "      "
	// placeholderKey is the annotation that holds what setPlaceholder was given.
	placeholderKey = "placeholder"
)

// setPlaceholder says what stands for a flag's value in --help. A flag without
// one shows the back-quoted word of its description, in capitals.
func setPlaceholder(g *pflag.FlagSet, name, text string) {
	g.Lookup(name).Annotations = map[string][]string{placeholderKey: {text}}
}

func (f *flags) help() string {
	if len(f.groups) == 0 {
		return ""
	}
	var text string
	for _, group := range f.groups {
		text += "\n" + group.Name() + ":\n"
		group.VisitAll(func(flag *pflag.Flag) { text += flagHelp(flag) })
	}
	return text + "\nEvery flag is also an environment variable: --some-flag is MAYFLY_SOME_FLAG. The flag wins.\n"
}

// flagHelp puts the description under the flag. pflag would put it beside the
// flag, where a long list of choices leaves it no room.
func flagHelp(flag *pflag.Flag) string {
	placeholder, description := describeFlag(flag)
	return wrap("  --"+flag.Name+" "+placeholder, "|") + wrap(helpIndent+description, " ")
}

// describeFlag gives an empty placeholder for a flag that takes no value.
func describeFlag(flag *pflag.Flag) (placeholder, description string) {
	placeholder, description = pflag.UnquoteUsage(flag)
	placeholder = strings.ToUpper(placeholder)
	if given := flag.Annotations[placeholderKey]; given != nil {
		placeholder = given[0]
	}
	if !slices.Contains([]string{"", "0", "false", "[]"}, flag.DefValue) {
		description += " (default " + flag.DefValue + ")"
	}
	return placeholder, description
}

// wrap breaks a line after separators so that it fits, and indents the rest.
func wrap(long, separator string) string {
	var text, line string
	for piece := range strings.SplitAfterSeq(long, separator) {
		if line != "" && len(line)+len(piece) > helpColumns {
			text += strings.TrimRight(line, " ") + "\n"
			line = helpIndent
		}
		line += piece
	}
	return text + strings.TrimRight(line, " ") + "\n"
}
