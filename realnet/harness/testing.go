package harness

// TB is the part of testing.TB that CloseAfter needs.
type TB interface {
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
}

// CloseAfter closes the group when a test ends. If the test has failed, it shows
// the end of each process's log.
func (g *Group) CloseAfter(t TB) {
	t.Cleanup(func() {
		g.Close()
		if t.Failed() {
			for _, p := range g.Processes() {
				t.Logf("the log of %s ends:\n%s", p.Name, p.logTail())
			}
		}
	})
}
