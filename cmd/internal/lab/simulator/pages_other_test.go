//go:build !linux

package simulator

func useHugePages() {}
