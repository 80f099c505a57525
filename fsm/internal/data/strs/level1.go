package strs

import "github.com/mayfly/mayfly/fsm/resp"

// At level 1, SET compares only with IFEQ, and DELEX with IFEQ and IFNE.
const (
	setOptionsAtLevelOne      = ifMissing | ifPresent | ifEqual | returnOld | keepTTL
	errNewConditionAtLevelOne = resp.ErrSyntax
)
