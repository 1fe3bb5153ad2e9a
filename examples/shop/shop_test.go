package shop_test

import (
	"testing"
	"time"

	"go.uber.org/mock/gomock"
	"pgregory.net/rapid"

	"github.com/sequencer/sequencer/core/env"
	"github.com/sequencer/sequencer/examples/shop"
	"github.com/sequencer/sequencer/sim/fault"
	"github.com/sequencer/sequencer/sim/kit"
)

func TestOrder(t *testing.T) {
	kit.Run(t, func(t *kit.Runner) {
		stock, bank := kit.Mock(t, "stock", NewMockStock), kit.Mock(t, "bank", NewMockBank)
		stock.EXPECT().Reserve(2, gomock.Any()).Do(func(_ int, done func(error)) {
			t.After(20*time.Millisecond, func() { done(nil) })
		})
		bank.EXPECT().Charge(200, gomock.Any()).Do(func(_ int, done func(string, error)) {
			t.After(3*time.Second, func() { done("card-7", nil) })
		})
		tickets := kit.Start(t, "shop", func(e env.Env) *shop.Shop { return shop.New(e, stock, bank, nil) })

		receipt := kit.NewReply[string](t)
		tickets.Invoke(func(s *shop.Shop) { s.Order(2, receipt.Done) })
		receipt.Within(4*time.Second).Check(kit.Prefix("paid"), kit.Regexp(`card-\d+$`))
	})
}

func TestLatePaymentIsRefunded(t *testing.T) {
	kit.Explore(t, 100, func(t *kit.Runner) {
		stock, bank := kit.Mock(t, "stock", NewMockStock), kit.Mock(t, "bank", NewMockBank)
		kit.Start(t, "shop", func(e env.Env) *shop.Shop { return shop.New(e, stock, bank, nil) })
		t.Expect(
			kit.Call("customer", "shop", "Order", 2),
			kit.Call("shop", "stock", "Reserve", 2),
			kit.Callback("stock", "shop", "Reserve", nil).After(t.Between(0, time.Second)),
			kit.Call("shop", "bank", "Charge", 200),
			kit.Call("shop", "stock", "Release", 2).After(5*time.Second),
			kit.Callback("shop", "customer", "Order", kit.Any(), shop.ErrTimeout),
			kit.Callback("bank", "shop", "Charge", "card-7", nil).After(t.Between(0, time.Hour)),
			kit.Call("shop", "bank", "Refund", "card-7"),
		)
	})
}

type order struct{ Count, BankSeconds int }

var orders = kit.Load[order]{
	Ops: rapid.SliceOf(rapid.Custom(func(t *rapid.T) order {
		return order{rapid.IntRange(1, 4).Draw(t, "count"), rapid.IntRange(0, 8).Draw(t, "seconds")}
	})),
	Faults: []fault.Kind{fault.Pause},
}

func TestEveryTicketHeldIsSold(t *testing.T) {
	orders.Explore(t, 200, func(t *kit.Runner) {
		var held, sold int
		var latest order
		stock, bank := kit.Mock(t, "stock", NewMockStock), kit.Mock(t, "bank", NewMockBank)
		stock.EXPECT().Reserve(gomock.Any(), gomock.Any()).AnyTimes().Do(func(n int, done func(error)) {
			held += n
			t.After(0, func() { done(nil) })
		})
		stock.EXPECT().Release(gomock.Any()).AnyTimes().Do(func(n int) { held -= n })
		bank.EXPECT().Charge(gomock.Any(), gomock.Any()).AnyTimes().Do(func(_ int, done func(string, error)) {
			t.After(time.Duration(latest.BankSeconds)*time.Second, func() { done("card", nil) })
		})
		bank.EXPECT().Refund("card").AnyTimes()
		tickets := kit.Start(t, "shop", func(e env.Env) *shop.Shop { return shop.New(e, stock, bank, nil) })

		orders.Play(t, func(o order) {
			tickets.Invoke(func(s *shop.Shop) {
				latest = o
				s.Order(o.Count, func(_ string, err error) {
					if err == nil {
						sold += o.Count
					}
				})
			})
		})
		t.Idle()
		t.Check(held, kit.Equal(sold))
	})
}
