version: v2
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go] # the version in go.mod
    out: .
    opt: module=github.com/sequencer/sequencer/transport/api
  - local: [go, run, google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2]
    out: .
    opt: module=github.com/sequencer/sequencer/transport/api
