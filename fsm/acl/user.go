// Package acl holds Redis's users and the rules that say what each may do.
package acl

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"strings"
)

// Default is the name of the user that every connection starts as.
const Default = "default"

// Two rules are made by nodes and refused from clients. They tie the default
// user's password to the setting requirepass, and cut that tie.
const (
	// FollowSetting makes requirepass the only password.
	FollowSetting = "=requirepass"
	// detach, followed by a hash or by nothing, makes that password or none the
	// user's own, if the user still follows the setting.
	detach = "=detach:"
)

// User is never changed once made, so it is shared without a lock.
type User struct {
	Name    string
	Enabled bool
	// Selectors has the user's own permissions first. Any one may allow a command.
	Selectors []*Selector

	followsSetting, noPass bool
	hashes                 []string
}

// Users is every user by name. It is replaced, never changed.
type Users map[string]*User

// Initial returns the users of a new cluster.
func Initial() Users {
	u, _ := (&User{Name: Default}).With([]string{"on", FollowSetting, "~*", "&*", "+@all"}) // the rules are sound
	return Users{Default: u}
}

// Sorted returns the users in order of name.
func (us Users) Sorted() []*User {
	return slices.SortedFunc(maps.Values(us), func(a, b *User) int { return strings.Compare(a.Name, b.Name) })
}

// Hash is the form in which a password is kept.
func Hash(password string) string {
	sum := sha256.Sum256([]byte(password))
	return hex.EncodeToString(sum[:])
}

// Passwords returns the hashes of the user's passwords, or that it needs none.
func (u *User) Passwords(requirePass string) (hashes []string, noPass bool) {
	if !u.followsSetting {
		return u.hashes, u.noPass
	} else if requirePass == "" {
		return nil, true
	}
	return []string{Hash(requirePass)}, false
}

// FollowsSetting reports whether the user's password is that of requirepass.
func (u *User) FollowsSetting() bool { return u.followsSetting }

// Detached returns the user with the passwords that it has while requirepass has this value, for good.
func (u *User) Detached(requirePass string) *User {
	next := *u
	next.hashes, next.noPass = u.Passwords(requirePass)
	next.followsSetting = false
	return &next
}

// Open reports whether the user is on and needs no password.
func (u *User) Open(requirePass string) bool {
	return u.Enabled && (u.noPass || (u.followsSetting && requirePass == ""))
}

// Accepts reports whether the password logs the user in.
func (u *User) Accepts(password, requirePass string) bool {
	hashes, noPass := u.Passwords(requirePass)
	given := []byte(Hash(password))
	matches := func(hash string) bool { return subtle.ConstantTimeCompare([]byte(hash), given) == 1 }
	return u.Enabled && (noPass || slices.ContainsFunc(hashes, matches))
}

// RuleError is a rule that could not be applied.
type RuleError struct {
	Rule string
	Err  error
}

func (e *RuleError) Error() string {
	return "ERR Error in ACL SETUSER modifier '" + e.Rule + "': " + e.Err.Error()
}

var errSyntax = errors.New("Syntax error") //nolint:staticcheck // Redis's text

// With returns the user after the rules, as Prepare or Rules give them.
func (u *User) With(rules []string) (*User, error) {
	next := *u
	next.hashes, next.Selectors = slices.Clone(u.hashes), []*Selector{{}}
	if len(u.Selectors) > 0 {
		next.Selectors = append([]*Selector{u.Selectors[0].clone()}, u.Selectors[1:]...)
	}
	for _, rule := range rules {
		if err := next.apply(rule); err != nil {
			return nil, &RuleError{rule, err}
		}
	}
	return &next, nil
}

//nolint:staticcheck // the errors are Redis's texts
func (u *User) apply(rule string) error {
	switch word := strings.ToLower(rule); {
	case word == "", word == "sanitize-payload", word == "skip-sanitize-payload": // payloads are always checked
	case word == "on", word == "off":
		u.Enabled = word == "on"
	case word == "nopass", word == "resetpass", rule == FollowSetting:
		u.hashes, u.noPass, u.followsSetting = nil, word == "nopass", rule == FollowSetting
	case strings.HasPrefix(rule, detach):
		if hash := rule[len(detach):]; u.followsSetting {
			u.hashes, u.noPass, u.followsSetting = strings.Fields(hash), hash == "", false
		}
	case word == "reset":
		*u = User{Name: u.Name, Selectors: []*Selector{{}}}
	case word == "clearselectors":
		u.Selectors = u.Selectors[:1]
	case (rule[0] == '#' || rule[0] == '!') && (len(rule) != 65 || strings.Trim(rule[1:], "0123456789abcdef") != ""):
		return errors.New(
			"The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters")
	case rule[0] == '#':
		u.noPass = false
		if !slices.Contains(u.hashes, rule[1:]) {
			u.hashes = append(u.hashes, rule[1:])
		}
	case rule[0] == '!':
		i := slices.Index(u.hashes, rule[1:])
		if i < 0 {
			return errors.New("The password you are trying to remove from the user does not exist")
		}
		u.hashes = slices.Delete(u.hashes, i, i+1)
	case rule[0] == '(' && strings.HasSuffix(rule, ")"):
		s := new(Selector)
		for _, inner := range strings.Fields(rule[1 : len(rule)-1]) {
			if err := s.apply(inner); err != nil {
				return err
			}
		}
		u.Selectors = append(u.Selectors, s)
	default:
		return u.Selectors[0].apply(rule)
	}
	return nil
}

// Rules returns rules that make the user from nothing.
func (u *User) Rules() []string {
	rules := u.rules(u.hashes, u.noPass)
	if u.followsSetting {
		rules = append(rules, FollowSetting)
	}
	return rules
}

// Describe returns the user's line of ACL LIST.
func (u *User) Describe(requirePass string) string {
	return "user " + u.Name + " " + strings.Join(u.rules(u.Passwords(requirePass)), " ")
}

// Flags returns the words for the user's state.
func (u *User) Flags(noPass bool) []string {
	flags := []string{"off"}
	if u.Enabled {
		flags[0] = "on"
	}
	if noPass {
		flags = append(flags, "nopass")
	}
	return append(flags, "sanitize-payload")
}

func (u *User) rules(hashes []string, noPass bool) []string {
	rules := u.Flags(noPass)
	for _, hash := range hashes {
		rules = append(rules, "#"+hash)
	}
	rules = append(rules, u.Selectors[0].rules()...)
	for _, s := range u.Selectors[1:] {
		rules = append(rules, "("+strings.Join(s.rules(), " ")+")")
	}
	return rules
}
