package harness

import (
	"fmt"
	"time"
)

// Patience is how long the harness waits for anything. It is generous because
// it only decides how soon a failure shows, and the machine may be overloaded.
const Patience = 60 * time.Second

// Poll calls check until it returns nil. When Patience runs out it returns
// check's last error, which should say what is still missing.
func Poll(check func() error) error {
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", Patience, err)
		}
		time.Sleep(pause)
	}
}
