package acl

// Replacement returns rules that a client may give ACL SETUSER, and that turn any user of this name into
// this one. If the user's password is that of requirepass and known is false, they leave passwords alone.
func (u *User) Replacement(requirePass string, known bool) []string {
	if u.followsSetting && !known {
		return append([]string{"clearselectors", "resetkeys", "resetchannels"}, u.rules(nil, false)...)
	}
	return append([]string{"reset"}, u.rules(u.Passwords(requirePass))...)
}
