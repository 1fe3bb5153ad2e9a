// Package unrelated is checked only when it is named.
package unrelated

import "time"

func Now() time.Time { return time.Now() }
