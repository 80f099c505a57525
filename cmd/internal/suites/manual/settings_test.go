package manual

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/setting"
)

// accepted says what values a setting takes, such as "SECONDS, 0 or more". The placeholder gives the unit.
func accepted(s *setting.Setting) string {
	text := strings.ReplaceAll(code(s.Placeholder()), "|", "`, `")
	if s.Range() != "" {
		text += ", " + s.Range()
	}
	return text
}

func TestSettings(t *testing.T) {
	rows := map[bool]string{} // by whether they are replicated
	for _, s := range setting.All() {
		meaning := strings.ToUpper(s.Help[:1]) + s.Help[1:] + "."
		for _, alias := range s.Aliases {
			meaning += " Also called " + code(alias) + "."
		}
		if s.AtStart {
			meaning += " Only at start."
		}
		if s.Level > 1 {
			meaning += fmt.Sprintf(" New at level %d.", s.Level)
		}
		rows[s.Shared] += tableRow(code(s.Name), cmp.Or(code(s.Default), "none"), accepted(s), meaning)
	}
	head := tableHead("Setting", "Default", "Takes", "Meaning")
	checkGenerated(t, "docs/reference/settings.md",
		"## A node's own settings\n\n"+head+rows[false]+"\n## Replicated settings\n\n"+head+rows[true]+
			redisSettings())
}

func redisSettings() string {
	fixed, inert := tableHead("Setting", "Value", "Another value in a config file", "Reason"), ""
	for _, s := range setting.Redis() {
		inFile := map[bool]string{true: "A warning", false: "An error"}[s.Harmless]
		if s.Reason != "" {
			fixed += tableRow(code(s.Name), cmp.Or(code(s.Default), "none"), inFile, s.Reason)
		} else {
			inert += "- " + code(s.Name) + "\n"
		}
	}
	return "\n## Redis's settings that are fixed\n\n`CONFIG SET` refuses another value.\n\n" + fixed +
		"\n## Redis's settings with no effect\n\n" +
		"These tune parts of Redis that Mayfly does not have. They can be set and read back, and have no flag.\n\n" +
		inert
}
