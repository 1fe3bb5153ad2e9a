// Package sim runs many processes on one goroutine, in virtual time, from one
// seed. A process is any code written against env.Env.
//
//	w := sim.New(seed)
//	server := w.Add("server", func(e env.Env) { startServer(e) })
//	w.Add("client", func(e env.Env) { startClient(e, "server") })
//	w.RunFor(time.Second)
//	server.PowerOff()
//	server.Start()
//	err := w.RunUntil(func() bool { return answered }, time.Minute)
//
// The same seed and the same calls give the same run, event for event. A panic,
// a broken env.Always, a spin and a call of World.Fail each end the run with a
// Failure. Each process, link and disk has its own random stream, so a change
// in one place disturbs little else.
//
// A World is not safe for concurrent use, and worlds share nothing. Of the
// sequencer, this package and those below it import only core/env.
package sim
