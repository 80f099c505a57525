package acl

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/resp"
)

// Categories are the names that rules may use after an @, beside all.
var Categories = []string{
	"keyspace", "read", "write", "set", "sortedset", "list", "hash", "string", "bitmap", "hyperloglog", "geo",
	"stream", "pubsub", "admin", "fast", "slow", "blocking", "dangerous", "connection", "transaction", "scripting",
	"json", "bloom",
}

// Prepare turns the arguments of ACL SETUSER into rules fit for the log: with
// passwords hashed, selectors whole, and the names of commands checked.
func Prepare(args [][]byte, requirePass string, isCommand func(name string) bool) ([]string, error) {
	return Names{IsCommand: isCommand}.Prepare(args, requirePass)
}

// Names says what rules may name.
type Names struct {
	// IsCommand knows the commands, and the subcommands such as config|get.
	IsCommand func(name string) bool
	// TakesFirstArgument knows the commands that a rule such as +select|0 may name. Nil means none.
	TakesFirstArgument func(name string) bool
}

// Prepare is the function Prepare, for rules that may also name a first argument.
func (n Names) Prepare(args [][]byte, requirePass string) ([]string, error) {
	var rules []string
	for i := 0; i < len(args); i++ {
		rule := string(args[i])
		for first := i; strings.HasPrefix(rule, "(") && !strings.HasSuffix(rule, ")"); rule += " " + string(args[i]) {
			i++
			if i == len(args) {
				return nil, resp.Errorf("ERR Unmatched parenthesis in acl selector starting at '%s'.",
					hideMisplacedPasswords(string(args[first])))
			}
		}
		rule = hideMisplacedPasswords(rule)
		if err := n.check(rule); err != nil {
			return nil, &RuleError{rule, err}
		}
		if kind := strings.IndexByte("><#!", (rule + " ")[0]); kind >= 0 {
			if kind < 2 {
				rule = "#!"[kind:kind+1] + Hash(rule[1:])
			}
			hashes, _ := (&User{followsSetting: true}).Passwords(requirePass)
			rules = append(rules, detach+strings.Join(hashes, ""))
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// misplacedPassword finds a password rule inside a selector, or quoted together with another rule.
var misplacedPassword = regexp.MustCompile(`(?s)(^\(|\s)([><]).*?(\)?)$`)

// hideMisplacedPasswords keeps such a password, and what follows it, out of the
// log and of the error that the rule is bound to get.
func hideMisplacedPasswords(rule string) string {
	if strings.HasPrefix(rule, ">") || strings.HasPrefix(rule, "<") {
		return rule // a password in its right place may hold any text
	}
	return misplacedPassword.ReplaceAllString(rule, "$1$2(redacted)$3")
}

func (n Names) check(rule string) error {
	words := []string{rule}
	if strings.HasPrefix(rule, "(") {
		words = strings.Fields(rule[1 : len(rule)-1])
	}
	for _, word := range words {
		if strings.HasPrefix(word, "=") {
			return errSyntax
		} else if !strings.HasPrefix(word, "+") && !strings.HasPrefix(word, "-") {
			continue
		}
		name := strings.ToLower(word[1:])
		category, isCategory := strings.CutPrefix(name, "@")
		if name == "@all" || n.IsCommand(name) || (isCategory && slices.Contains(Categories, category)) {
			continue
		}
		if err := n.checkFirstArgument(word[0], name); err != nil {
			return err
		}
	}
	return nil
}

//nolint:staticcheck // the errors are Redis's texts
func (n Names) checkFirstArgument(sign byte, name string) error {
	bar := strings.LastIndexByte(name, '|')
	switch {
	case sign != '+' || bar < 0 || n.TakesFirstArgument == nil || !n.IsCommand(name[:bar]):
	case strings.Contains(name[:bar], "|"):
		return errors.New("Allowing first-arg of a subcommand is not supported")
	case bar == len(name)-1:
		return errSyntax
	case n.TakesFirstArgument(name[:bar]):
		return nil
	}
	return errors.New("Unknown command or category name in ACL")
}
