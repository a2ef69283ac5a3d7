//go:build !linux

package main

func relaxTimers() {}

func useHugePages() {}
