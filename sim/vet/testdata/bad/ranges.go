package bad

import (
	"maps"
	"slices"
	"sort"
	"strings"
)

type (
	set     map[string]struct{}
	account struct{ balance int }
)

func (a *account) rich() bool { return a.balance > 9 }

func harmless(m map[string]int, accounts map[string]*account, seen set) ([]string, bool) {
	var keys []string
	sum, best, least, found := 0, 0, 0, false
	clone, counts := map[string]int{}, map[int]int{}
	for k, v := range m {
		if upper := strings.ToUpper(k); v > 0 {
			keys = append(keys, upper)
			seen[upper] = struct{}{}
		}
		sum += v
		counts[v]++
		clone[k] = clone[k] + v
		least = min(least, v)
		if v > best {
			best = v
		}
		if v == 0 {
			delete(m, k)
			continue
		}
	}
	for k := range seen {
		keys = append(keys, k)
	}
	sort.Strings(keys)
	for _, a := range accounts {
		a.balance = 0
	}
	for a := range maps.Values(accounts) {
		if a.rich() {
			found = true
			break
		}
	}
	for _, v := range m {
		if v < 0 {
			return nil, false
		}
	}
	values := slices.Collect(maps.Values(m))
	slices.Sort(values)
	maps.Insert(clone, maps.All(m))
	return append(keys, slices.Sorted(maps.Keys(m))...), found
}

func harmful(m map[string]int, emit func(string)) string {
	var keys, late []string
	var text, last string
	var mean float64
	n, inverse := 0, map[int]string{}
	for k := range m { // want calls emit
		emit(k)
	}
	for k := range m { // want appends to keys, which is not sorted
		keys = append(keys, k)
	}
	for k := range m { // want appends to late
		late = append(late, k)
	}
	emit(late[0])
	slices.Sort(late)
	for k := range m { // want changes text
		text += k
	}
	for _, v := range m { // want changes mean
		mean += float64(v)
	}
	for k, v := range m { // want changes inverse[v]
		inverse[v] = k
	}
	for k, v := range m { // want changes last
		if v > n {
			last = k
		}
	}
	for _, v := range m { // want changes n in two ways
		n *= 31
		n += v
	}
	for k := range m { // want reads n
		if n++; n < 3 {
			delete(m, k)
		}
	}
	for k := range m { // want can stop after changing m
		delete(m, k)
		break
	}
	for k := range m { // want adds or changes other entries
		m[k+"x"] = 1
	}
	for k := range maps.Keys(m) { // want returns k from whichever entry comes first
		return k
	}
	return last + strings.Join(slices.Collect(maps.Keys(m)), "") // want maps.Keys yields in random order
}

func first[M ~map[K]V, K comparable, V any](m M) (k K) {
	for k := range m { // want returns k
		return k
	}
	return k
}
