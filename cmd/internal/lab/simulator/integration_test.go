//go:build integration

package simulator

import "testing"

func TestMoreSeeds(t *testing.T) { checkSeeds(t, 101, 100) }
