package embedded

import (
	"errors"
	"fmt"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// NATS is a lone NATS server with JetStream.
type NATS struct{ server *server.Server }

// StartNATS returns once the server, whose streams are in dir, takes connections.
func StartNATS(dir string) (*NATS, error) {
	s, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: dir})
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	s.SetLogger(natsLog{}, false, false)
	s.Start()
	if !s.ReadyForConnections(startTimeout) {
		s.Shutdown()
		return nil, errors.New("start NATS: it did not become ready")
	}
	return &NATS{server: s}, nil
}

// Options make a client connect within the process.
func (n *NATS) Options() []nats.Option { return []nats.Option{nats.InProcessServer(n.server)} }

// Close stops the server.
func (n *NATS) Close() {
	n.server.Shutdown()
	n.server.WaitForShutdown()
}
