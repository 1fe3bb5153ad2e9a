package monitor

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// A Meter takes the readings of one scrape. Processes keep plain counts and are
// asked for them, so that metrics cost nothing between scrapes.
type Meter struct {
	labels  prometheus.Labels
	metrics *[]prometheus.Metric
}

// With returns a Meter whose readings have one more label.
func (m *Meter) With(label, value string) *Meter {
	labels := prometheus.Labels{label: value}
	for l, v := range m.labels {
		labels[l] = v
	}
	return &Meter{labels, m.metrics}
}

// Gauge records a level, as sequencer_NAME.
func (m *Meter) Gauge(name, help string, value uint64) {
	m.record(name, help, prometheus.GaugeValue, value)
}

// Flag records a gauge of 1 or 0.
func (m *Meter) Flag(name, help string, set bool) {
	if set {
		m.Gauge(name, help, 1)
	} else {
		m.Gauge(name, help, 0)
	}
}

// Counter records a count since the start, as sequencer_NAME_total.
func (m *Meter) Counter(name, help string, value uint64) {
	m.record(name+"_total", help, prometheus.CounterValue, value)
}

func (m *Meter) record(name, help string, kind prometheus.ValueType, value uint64) {
	desc := prometheus.NewDesc("sequencer_"+name, help, nil, m.labels)
	*m.metrics = append(*m.metrics, prometheus.MustNewConstMetric(desc, kind, float64(value)))
}

func newMeter() *Meter { return &Meter{metrics: new([]prometheus.Metric)} }

func metricsHandler(c Config) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{c}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector struct{ Config }

// Describe names nothing, since which metrics exist depends on a node's role.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	all := newMeter()
	c.Measure(all)
	for _, s := range c.Subjects {
		// A stuck loop may write to its meter after we have given up on it.
		own := newMeter().With("process", s.Name)
		answered := each(context.Background(), []Subject{s}, func(s Subject, done func(error)) {
			s.Measure(own)
			done(nil)
		}) == nil
		if answered {
			*all.metrics = append(*all.metrics, *own.metrics...)
		}
		all.With("process", s.Name).Flag("ready", "Whether /readyz holds for the process.",
			answered && Ready(context.Background(), []Subject{s}) == nil)
	}
	for _, metric := range *all.metrics {
		out <- metric
	}
}
