//go:build !linux && !darwin

package main

import (
	"fmt"
	"os"
	"runtime"
)

func main() {
	fmt.Fprintf(os.Stderr, "agent-shim: %s is not supported. Replacing a file without losing a save takes the atomic exchange of Linux or macOS.\n", runtime.GOOS)
	os.Exit(1)
}
