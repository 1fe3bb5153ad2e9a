package consensus

import "fmt"

// quietLogger drops raft's commentary, since the node logs the changes that
// matter, and turns its failed assertions into panics.
type quietLogger struct{}

func (quietLogger) Debug(...any)                   {}
func (quietLogger) Debugf(string, ...any)          {}
func (quietLogger) Info(...any)                    {}
func (quietLogger) Infof(string, ...any)           {}
func (quietLogger) Warning(...any)                 {}
func (quietLogger) Warningf(string, ...any)        {}
func (quietLogger) Error(...any)                   {}
func (quietLogger) Errorf(string, ...any)          {}
func (quietLogger) Fatal(v ...any)                 { panic("raft: " + fmt.Sprint(v...)) }
func (quietLogger) Fatalf(format string, v ...any) { panic("raft: " + fmt.Sprintf(format, v...)) }
func (l quietLogger) Panic(v ...any)               { l.Fatal(v...) }
func (l quietLogger) Panicf(f string, v ...any)    { l.Fatalf(f, v...) }
