package checkout

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/anchorage-edit/anchorage/internal/api"
	"github.com/anchorage-edit/anchorage/internal/schema"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

const (
	checkInEvery = 2 * time.Second
	// checkInAtLeast shows that an unchanged checkout is still there.
	checkInAtLeast = time.Minute
	checkInPaths   = 5
	goodbyeTimeout = 500 * time.Millisecond
)

// checkIn tells the coordinator how the checkout is, for the console, until ctx ends.
func (c *Checkout) checkIn(ctx context.Context) {
	var told *schema.Checkout
	var toldAt time.Time
	for ctx.Err() == nil {
		status, err := ask(ctx, c, func(context.Context) (*schema.Checkout, error) { return c.summary(), nil })
		if err == nil && (!proto.Equal(status, told) || time.Since(toldAt) > checkInAtLeast) {
			sending, cancel := context.WithTimeout(ctx, callTimeout)
			if _, err := c.client.Sync.CheckIn(sending, &api.CheckInRequest{Call: c.call(), Status: status}); err == nil {
				told, toldAt = status, time.Now()
			}
			cancel()
		}
		select {
		case <-ctx.Done():
		case <-time.After(checkInEvery):
		}
	}
}

func (c *Checkout) summary() *schema.Checkout {
	held := c.heldPaths()
	status := &schema.Checkout{
		Root: tree.Show(c.config.Root), Entry: c.seq(), Stopped: cmp.Or(c.halted, c.paused),
		Held: held[:min(len(held), checkInPaths)], HeldCount: uint32(len(held)), ConflictCount: uint32(len(c.index.conflicts)),
	}
	for _, name := range sortedKeys(c.index.conflicts)[:min(len(c.index.conflicts), checkInPaths)] {
		status.Conflicts = append(status.Conflicts, c.index.conflicts[name].Path)
	}
	return status
}

// sayGoodbye takes a detached checkout off the console. If it cannot, the checkout is listed as silent for a day.
func sayGoodbye(config Config) {
	if client, err := config.Client(); err == nil {
		defer client.Close()
		ctx, cancel := context.WithTimeout(context.Background(), goodbyeTimeout)
		defer cancel()
		_, _ = client.Sync.CheckIn(ctx, &api.CheckInRequest{Call: &api.Call{Workspace: config.Workspace, Checkout: config.ID}})
	}
}
