package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// flags holds one command's flags, in the titled groups that --help shows.
// A flag that the command line leaves out is read from the environment.
type flags struct {
	groups  []*pflag.FlagSet
	aliases map[string]string // another name -> the flag's own
	// finish runs in order, once the command line and the environment are read.
	finish []func(all *pflag.FlagSet) error
	// goesOn makes parse leave in problems what is wrong with the environment and the files, and not fail.
	goesOn   bool
	problems error
	// args is what parse was given, and sources says where each flag that it has set came from.
	args    []string
	sources map[string]string
	// overruled says which flags have lost to others.
	overruled []string
	// node is the configuration of the node that a command other than serve is about. It is set by parse.
	node *serveFlags
	// explain, if set, may add to the command's error what to do about it.
	explain func(error) error
}

func newFlags() *flags { return &flags{aliases: map[string]string{}, sources: map[string]string{}} }

func (f *flags) group(title string) *pflag.FlagSet {
	group := pflag.NewFlagSet(title, pflag.ContinueOnError)
	group.SortFlags = false
	f.groups = append(f.groups, group)
	return group
}

// lookup returns the flag with a name or alias, or nil.
func (f *flags) lookup(name string) *pflag.Flag {
	for _, group := range f.groups {
		if flag := group.Lookup(cmp.Or(f.aliases[name], name)); flag != nil {
			return flag
		}
	}
	return nil
}

// parse sets the flags and returns the remaining arguments.
func (f *flags) parse(args []string) ([]string, error) {
	all := pflag.NewFlagSet("mayfly", pflag.ContinueOnError)
	all.SetOutput(io.Discard)
	all.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if own, ok := f.aliases[name]; ok {
			name = own
		}
		return pflag.NormalizedName(name)
	})
	for _, group := range f.groups {
		all.AddFlagSet(group)
	}
	if err := all.Parse(args); err != nil {
		return nil, err
	}
	f.args = args
	all.Visit(func(flag *pflag.Flag) { f.sources[flag.Name] = "flag" })

	var problems []error
	fromEnvironment := func(name string) {
		value := os.Getenv(variable(name))
		if value == "" || all.Changed(name) {
			return
		}
		if err := all.Set(name, value); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", variable(name), err))
		}
		f.sources[all.Lookup(name).Name] = variable(name)
	}
	all.VisitAll(func(flag *pflag.Flag) { fromEnvironment(flag.Name) })
	for alias := range f.aliases {
		fromEnvironment(alias)
	}
	for _, step := range f.finish {
		problems = append(problems, step(all))
	}
	f.problems = errors.Join(problems...)
	if f.goesOn {
		return all.Args(), nil
	}
	return all.Args(), f.problems
}

// noteOverruled records a warning if both flags are given.
func (f *flags) noteOverruled(loser, winner string) {
	if f.sources[loser] != "" && f.sources[winner] != "" {
		f.overruled = append(f.overruled,
			fmt.Sprintf("%s (%s) overrules %s (%s)", winner, f.sources[winner], loser, f.sources[loser]))
	}
}

func variable(flag string) string {
	return "MAYFLY_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}
