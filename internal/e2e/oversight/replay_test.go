package oversight

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	ft "github.com/anchorage-edit/anchorage/internal/fleettest"
)

func TestTheDocsShowReplay(t *testing.T) {
	source, err := os.ReadFile("replay_test.go")
	ft.Must(t, err)
	docs, err := os.ReadFile("../../../docs/audit.md")
	ft.Must(t, err)
	if _, example, _ := strings.Cut(string(source), "\n// replay "); !strings.Contains(string(docs), "// replay "+example) {
		t.Error("docs/audit.md should show the function replay as it is here")
	}
}

// replay visits a workspace's events from the first on, and then new ones, until visit returns false.
func replay(ctx context.Context, conn *nats.Conn, workspace string, visit func(event []byte) bool) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	stream, err := js.StreamNameBySubject(ctx, "anchorage."+workspace+".*")
	if err != nil {
		return err
	}
	consumer, err := js.OrderedConsumer(ctx, stream, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		if message, err := messages.Next(); err != nil || !visit(message.Data()) {
			return err
		}
	}
}
