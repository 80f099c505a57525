package cli

import (
	"fmt"
	"time"
)

// importStatus is the part of MAYFLY STATUS on an import that keeps other writes out.
type importStatus struct {
	Name, Phase string
	Seconds     int64
	IdleSeconds int64 `json:"idle_seconds"`
}

// describe gives a paragraph, or nothing if there is no import.
func (i *importStatus) describe() string {
	if i == nil {
		return ""
	}
	return fmt.Sprintf("Import in progress: %s. It is %s, began %v ago, and was last heard of %v ago.\n"+
		"Other writes and backups are refused until it ends.\n\n", cell(i.Name), cell(i.Phase),
		time.Duration(i.Seconds)*time.Second, time.Duration(i.IdleSeconds)*time.Second)
}
