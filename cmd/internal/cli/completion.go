package cli

import (
	"context"
	"fmt"
	"strings"
)

func init() {
	register(command{
		name:     "completion",
		operands: []string{"bash|zsh|fish"},
		summary:  "print a shell's completion script",
		about: `Print the script with which a shell completes the commands, flags and choices of mayfly.
The packages install all three. To load one by hand:

  source <(mayfly completion bash)
  source <(mayfly completion zsh)
  mayfly completion fish | source`,
		declare: func(*flags) action { return printCompletion },
	})
}

func printCompletion(_ context.Context, call invocation) error {
	scripts := map[string]func([]entry) string{"bash": bashScript, "zsh": zshScript, "fish": fishScript}
	script := scripts[call.operands[0]]
	if script == nil {
		return usagef("the shell must be bash, zsh or fish, not %q", call.operands[0])
	}
	return call.print(script(catalog()))
}

// shellQuote makes one word of a text, for bash and zsh.
func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

const bashFrame = `_mayfly() {
	local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD-1]} offers=
	# Bash makes three words of --flag=value.
	if [[ $word == = ]]; then
		word=
	elif [[ $before == = ]]; then
		before=${COMP_WORDS[COMP_CWORD-2]}
	fi
	local command=${COMP_WORDS[1]}
	((COMP_CWORD > 1)) || command=help
	case "$command $before $word" in
%s	esac
	COMPREPLY=($(compgen -W "$offers" -- "$word"))
}
complete -F _mayfly mayfly
`

func bashScript(entries []entry) string {
	var cases strings.Builder
	offer := func(prefix, action string) { fmt.Fprintf(&cases, "\t%s*) %s ;;\n", prefix, action) }
	var names []string
	for _, e := range entries {
		names = append(names, e.name)
		flags := []string{"--help"}
		for _, o := range e.options {
			flags = append(flags, "--"+o.name)
			if o.value != "" {
				offer(shellQuote(e.name+" --"+o.name+" "), bashAction(o.value))
			}
		}
		offer(shellQuote(e.name+" ")+"*' -'", bashOffers(flags))
		offer(shellQuote(e.name+" "), bashAction(e.operand()))
	}
	offer("'help '", bashOffers(append(names, "help")))
	return fmt.Sprintf(bashFrame, &cases)
}

func bashOffers(words []string) string { return "offers=" + shellQuote(strings.Join(words, " ")) }

func bashAction(p placeholder) string {
	if p.isPath() {
		return "compopt -o default"
	}
	return bashOffers(p.choices())
}

const zshFrame = `#compdef mayfly
_mayfly() {
	local -a subcommands=(
%s		'help:describe a command'
	)
	if ((CURRENT == 2)) || [[ $words[2] == help ]]; then
		_describe command subcommands
		return
	fi
	shift words
	((CURRENT--))
	case $words[1] in
%s	esac
}
# From a folder of fpath this file is the function's body. Otherwise it has been sourced.
if [[ $funcstack[1] == _mayfly ]]; then
	_mayfly "$@"
else
	compdef _mayfly mayfly
fi
`

var zshEscapes = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `]`, `\]`, `:`, `\:`)

func zshScript(entries []entry) string {
	var names, cases strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&names, "\t\t%s\n", shellQuote(e.name+":"+e.summary))
		specs := []string{shellQuote("--help[describe this command]")}
		for _, o := range e.options {
			spec := "*--" + o.name
			if o.value != "" {
				spec += "="
			}
			specs = append(specs, shellQuote(spec+"["+zshEscapes.Replace(o.description)+"]"+zshAction(o.value)))
		}
		if e.operand() != "" {
			specs = append(specs, shellQuote("1"+zshAction(e.operand())))
		}
		fmt.Fprintf(&cases, "\t%s) _arguments %s ;;\n", e.name, strings.Join(specs, " \\\n\t\t"))
	}
	return fmt.Sprintf(zshFrame, &names, &cases)
}

func zshAction(p placeholder) string {
	label := ":" + zshEscapes.Replace(string(p)) + ":"
	switch {
	case p == "":
		return ""
	case p.isPath():
		return label + "_files"
	case p.choices() != nil:
		return label + "(" + strings.Join(p.choices(), " ") + ")"
	}
	return label + " "
}

const fishFrame = `function __mayfly_command_is
	set -l words (commandline -opc)
	contains -- "$words[2]" $argv
end
complete -c mayfly -f
complete -c mayfly -l help -d 'describe this command'
complete -c mayfly -n '__mayfly_command_is ""' -a help -d 'describe a command'
`

var fishEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

func fishScript(entries []entry) string {
	var script strings.Builder
	script.WriteString(fishFrame)
	complete := func(command, what, description string) {
		fmt.Fprintf(&script, "complete -c mayfly -n '__mayfly_command_is %s' %s -d '%s'\n",
			command, what, fishEscapes.Replace(description))
	}
	for _, e := range entries {
		complete(`"" help`, "-a "+e.name, e.summary)
		complete(e.name, fishAction(e.operand()), "")
		for _, o := range e.options {
			what := "-l " + o.name
			if o.value != "" {
				what += " -r " + fishAction(o.value)
			}
			complete(e.name, what, o.description)
		}
	}
	return script.String()
}

func fishAction(p placeholder) string {
	if p.isPath() {
		return "-F"
	}
	return "-f -a '" + strings.Join(p.choices(), " ") + "'"
}
