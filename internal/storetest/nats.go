package storetest

import (
	"net"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

// NATS is a server with JetStream that a test can stop and start at one URL.
type NATS struct {
	URL string

	t      testing.TB
	dir    string
	port   int
	server *server.Server
}

// StartNATS returns once a new server takes connections.
func StartNATS(t testing.TB) *NATS {
	t.Helper()
	n := &NATS{t: t, dir: t.TempDir(), port: server.RANDOM_PORT}
	n.Start()
	n.URL, n.port = n.server.ClientURL(), n.server.Addr().(*net.TCPAddr).Port
	t.Cleanup(n.Stop)
	return n
}

// Start ends an outage.
func (n *NATS) Start() {
	n.t.Helper()
	var err error
	n.server, err = server.NewServer(&server.Options{Host: "127.0.0.1", Port: n.port, NoSigs: true, NoLog: true, JetStream: true, StoreDir: n.dir})
	Must(n.t, err)
	n.server.Start()
	if !n.server.ReadyForConnections(patience) {
		n.t.Fatal("NATS did not become ready")
	}
}

// Stop begins an outage.
func (n *NATS) Stop() {
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

// Wipe makes a stopped server start again with no streams.
func (n *NATS) Wipe() { n.dir = n.t.TempDir() }
