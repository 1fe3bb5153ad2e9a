// Package mocks has mocks of what an application gives to the gateways. Only
// tests import it.
//
//sim:real gomock takes locks
package mocks

//go:generate go run go.uber.org/mock/mockgen -package=mocks -write_package_comment=false -destination=machine.go github.com/sequencer/sequencer/core/machine InputCodec,OutputCodec
//go:generate go run go.uber.org/mock/mockgen -package=mocks -write_package_comment=false -destination=admit.go github.com/sequencer/sequencer/core/admit Verifier
