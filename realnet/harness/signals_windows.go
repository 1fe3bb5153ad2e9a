package harness

import "os"

// Windows has no signals to pause a process with.
var stopSignal, continueSignal os.Signal
