//go:build integration

package simulator

import "testing"

func TestMoreSeeds(t *testing.T) { oneShard.check(t, 101, 100) }

func TestMoreShards(t *testing.T) { severalShards.check(t, 101, 50) }
