package harness

import "syscall"

// dieWithParent covers the ends that run no clean-up, such as a test's timeout.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
