package bad

import (
	"errors"
	"math/rand/v2"
)

type counter struct{ n int }

func (c *counter) next() int { c.bump(); return c.n }
func (c *counter) bump()     { c.n++ }
func (c *counter) peek() int { return c.n }

var (
	errFull = errors.New("full")
	table   = map[string]int{}
	ids     counter
	shared  = rand.New(rand.NewPCG(1, 2))
	total   int
)

func init() { table["a"] = 1 }

func state() error {
	total++            // want variable total can change
	table["b"] = 2     // want variable table
	delete(table, "a") // want variable table
	_ = ids.next()     // want variable ids
	_ = shared.Int()   // want variable shared
	_ = &total         // want variable total

	total := ids.peek() + table["a"]
	total++
	return errFull
}
