//go:build !linux

package harness

import "syscall"

// dieWithParent has no means outside Linux, where only Close ends the children.
func dieWithParent() *syscall.SysProcAttr { return nil }
