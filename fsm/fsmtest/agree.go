package fsmtest

import "strconv"

// The ways in which a rule's replies may agree without being equal.

// sameKind suits a random or server-specific reply: both are null, or both
// strings, and so on.
func sameKind(want, got Reply) bool { return want.Kind == got.Kind && want.Null == got.Null }

// unordered suits an array of groups of so many elements, in any order.
func unordered(group int) func(want, got Reply) bool {
	return func(want, got Reply) bool { return want.Sorted(group).String() == got.Sorted(group).String() }
}

// finishedScan is unordered for a scan that both servers finished in one call.
// Where one stops otherwise is its own affair.
func finishedScan(group int) func(want, got Reply) bool {
	return func(want, got Reply) bool {
		if len(want.Items) != 2 || len(got.Items) != 2 {
			return false
		}
		return want.Items[0].Text != "0" || got.Items[0].Text != "0" || unordered(group)(want.Items[1], got.Items[1])
	}
}

// within suits times: positive integers, at any depth, may differ by so much.
func within(tolerance int64) func(want, got Reply) bool {
	return func(want, got Reply) bool {
		if !sameKind(want, got) || len(want.Items) != len(got.Items) {
			return false
		}
		for i := range want.Items {
			if !within(tolerance)(want.Items[i], got.Items[i]) {
				return false
			}
		}
		a, _ := strconv.ParseInt(want.Text, 10, 64)
		b, _ := strconv.ParseInt(got.Text, 10, 64)
		return want.Text == got.Text || want.Kind == ':' && min(a, b) > 0 && max(a-b, b-a) <= tolerance
	}
}
