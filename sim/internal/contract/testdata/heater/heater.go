// Package heater has the shapes of constructors and methods that the shop lacks.
package heater

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/sequencer/sequencer/core/env"
)

type Celsius float32

type Sensor interface {
	WatchTemperature(changed func(Celsius)) (cancel func())
	Read(ctx context.Context, probes ...uint8) (Reading, error)
	Calibrate(succeeded func(), failed func(error)) error
}

type Reading struct {
	Value Celsius
	Age   time.Duration
}

type Valve[T any] interface{ SetOpen(T) }

type Config struct {
	Clock  env.Clock
	Sensor Sensor
	Target Celsius
}

var ErrStale = errors.New("stale")

type Heater struct {
	Serial uint64
	config Config
	valve  Valve[bool]
	log    io.Writer
}

func NewHeater(c *Config, v Valve[bool], audit io.Writer, _ *slog.Logger, _ ...int) (*Heater, error) {
	return &Heater{config: *c, valve: v, log: audit}, nil
}

func (h *Heater) Init() {
	h.config.Sensor.WatchTemperature(func(c Celsius) { h.valve.SetOpen(c < h.config.Target) })
}

func (h *Heater) Close() { h.valve.SetOpen(false) }

func (h *Heater) Check(ctx context.Context, maxAge time.Duration) (Celsius, error) {
	r, err := h.config.Sensor.Read(ctx, 1, 2)
	if err == nil && r.Age > maxAge {
		err = ErrStale
	}
	return r.Value, err
}

func (h *Heater) Service() {
	_ = h.config.Sensor.Calibrate(func() {}, func(err error) { h.log.Write([]byte(`{"fault": "` + err.Error() + `"}`)) })
}
