package shop_test

import (
	"testing"

	"github.com/sequencer/sequencer/examples/shop"
	"github.com/sequencer/sequencer/examples/shop/diagramtest"
	"github.com/sequencer/sequencer/sim/kit"
)

func TestFreeTickets(t *testing.T) {
	kit.Run(t, func(t *kit.Runner) {
		f := diagramtest.NewShopFixture(t)
		f.Sign.EXPECT().Show("0 cents")
		f.Start().Invoke(func(s *shop.Shop) { s.SetPrice(0) })
	})
}
