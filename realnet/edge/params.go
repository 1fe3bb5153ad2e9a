package edge

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sequencer/sequencer/transport/api"
)

// params reads a URL's query. It keeps the first error, so a handler checks once.
type params struct {
	values  url.Values
	known   []string
	failure *api.Error
}

func parseParams(query string) *params {
	p := new(params)
	if query != "" {
		var err error
		if p.values, err = url.ParseQuery(query); err != nil {
			p.fail("the URL's query is malformed: %v", err)
		}
		delete(p.values, "access_token") // the host has read it
	}
	return p
}

func (p *params) fail(format string, args ...any) {
	if p.failure == nil {
		p.failure = invalid(format, args...)
	}
}

// one returns the only value of a parameter or a header, which must be text.
func (p *params) one(name string, values []string) (value string, given bool) {
	switch {
	case len(values) == 0:
	case len(values) > 1:
		p.fail("%s is given more than once", name)
	case !utf8.ValidString(values[0]):
		p.fail("%s is not UTF-8", name)
	default:
		return values[0], true
	}
	return "", false
}

func (p *params) take(name string) (value string, given bool) {
	values := p.values[name]
	if p.values != nil {
		p.known = append(p.known, name)
		delete(p.values, name)
	}
	return p.one(name, values)
}

func (p *params) text(name string) string {
	value, _ := p.take(name)
	return value
}

func (p *params) number(name string, bits int) uint64 {
	if value, given := p.take(name); given {
		return p.parseNumber(name, value, bits)
	}
	return 0
}

// positive is for a parameter whose zero would mean that it is not given.
func (p *params) positive(name string) uint64 {
	given := p.values.Has(name)
	n := p.number(name, 64)
	if given && n == 0 {
		p.fail("%s must be at least 1", name)
	}
	return n
}

func (p *params) parseNumber(name, value string, bits int) uint64 {
	n, err := strconv.ParseUint(value, 10, bits)
	if err != nil {
		p.fail("%s must be a whole number from 0 that fits in %d bits, not %q", name, bits, value)
	}
	return n
}

// flag takes a bare name as true.
func (p *params) flag(name string) bool {
	value, given := p.take(name)
	if value == "" {
		return given
	}
	on, err := strconv.ParseBool(value)
	if err != nil {
		p.fail("%s must be true or false, not %q", name, value)
	}
	return on
}

// finish also objects to a parameter that nobody asked for. To ignore a misspelt
// expect_seq would be to submit without the condition.
func (p *params) finish() *api.Error {
	if len(p.values) > 0 {
		p.fail("unknown parameter %q; this request takes %s", slices.Min(slices.Collect(maps.Keys(p.values))), strings.Join(p.known, ", "))
	}
	return p.failure
}
