package signer

// A memo keeps the newest results of slow work, and does each piece of work once
// for all who wait for it. Failures are not kept.
type memo[K comparable, V any] struct {
	limit   int
	values  map[K]V
	order   []K // oldest first
	waiting map[K][]func(V, error)
}

func newMemo[K comparable, V any](limit int) *memo[K, V] {
	return &memo[K, V]{limit: limit, values: map[K]V{}, waiting: map[K][]func(V, error){}}
}

// get calls done, perhaps at once, with the result of work for key.
func (m *memo[K, V]) get(key K, work func(done func(V, error)), done func(V, error)) {
	if v, ok := m.values[key]; ok {
		done(v, nil)
		return
	}
	if m.waiting[key] = append(m.waiting[key], done); len(m.waiting[key]) > 1 {
		return
	}
	work(func(v V, err error) {
		if err == nil {
			m.keep(key, v)
		}
		waiting := m.waiting[key]
		delete(m.waiting, key)
		for _, done := range waiting {
			done(v, err)
		}
	})
}

func (m *memo[K, V]) keep(key K, v V) {
	if len(m.order) >= m.limit {
		delete(m.values, m.order[0])
		m.order = m.order[1:]
	}
	m.values[key], m.order = v, append(m.order, key)
}
