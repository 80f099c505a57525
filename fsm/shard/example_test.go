package shard_test

import (
	"fmt"

	"github.com/mayfly/mayfly/fsm/shard"
)

// Keys with the same tag share a slot, so one transaction can use them all.
func ExampleSlot() {
	for _, key := range []string{"cart", "{cart}:items", "{cart}:total"} {
		fmt.Println(key, shard.Slot([]byte(key)) == shard.Slot([]byte("cart")))
	}
	fmt.Println(shard.Slot([]byte("123456789")))
	// Output:
	// cart true
	// {cart}:items true
	// {cart}:total true
	// 12739
}
