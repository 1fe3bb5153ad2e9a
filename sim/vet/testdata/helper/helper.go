// Package helper is simulated because a simulated package imports it.
package helper

import "os"

func Pid() int { return os.Getpid() } // want differs between machines
