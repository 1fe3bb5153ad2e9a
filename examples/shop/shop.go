// Package shop is a small component to show the test kit and diagrams on: it
// sells tickets. It imports only core/env.
package shop

import (
	"errors"
	"fmt"
	"time"

	"github.com/sequencer/sequencer/core/env"
)

//go:generate go run go.uber.org/mock/mockgen -source=shop.go -destination=mock_test.go -package=shop_test
//go:generate go run github.com/sequencer/sequencer/cmd/seqsim diagram generate diagrams

// Stock holds the tickets.
type Stock interface {
	Reserve(count int, done func(error))
	Release(count int)
}

// Bank takes payments.
type Bank interface {
	Charge(cents int, done func(payment string, err error))
	Refund(payment string)
}

// Sign is what passers-by see.
type Sign interface {
	Show(text string)
}

// ErrTimeout says that the bank took over 5 s. A payment that comes later is refunded.
var ErrTimeout = errors.New("the bank did not answer")

// A Shop sells tickets at one price.
type Shop struct {
	clock env.Clock
	stock Stock
	bank  Bank
	sign  Sign
	price int
}

// New returns a shop whose tickets cost 100 cents.
func New(clock env.Clock, stock Stock, bank Bank, sign Sign) *Shop {
	return &Shop{clock: clock, stock: stock, bank: bank, sign: sign, price: 100}
}

// SetPrice changes the price of later orders.
func (s *Shop) SetPrice(cents int) {
	s.price = cents
	s.sign.Show(fmt.Sprintf("%d cents", cents))
}

// SoldOut is how the stock tells that the last ticket has gone.
func (s *Shop) SoldOut() { s.sign.Show("sold out") }

// Order reserves tickets and has them paid for.
func (s *Shop) Order(count int, done func(receipt string, err error)) {
	cents := count * s.price
	s.stock.Reserve(count, func(err error) {
		if err != nil {
			done("", err)
			return
		}
		s.charge(cents, func(payment string, err error) {
			if err != nil {
				s.stock.Release(count)
				done("", err)
				return
			}
			done("paid by "+payment, nil)
		})
	})
}

func (s *Shop) charge(cents int, done func(payment string, err error)) {
	late := false
	timer := env.After(s.clock, 5*time.Second, func() {
		late = true
		done("", ErrTimeout)
	})
	s.bank.Charge(cents, func(payment string, err error) {
		timer.Stop()
		if !late {
			done(payment, err)
		} else if err == nil {
			s.bank.Refund(payment)
		}
	})
}
