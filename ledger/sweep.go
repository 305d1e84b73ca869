package ledger

import (
	"context"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"github.com/anchorage-edit/anchorage/internal/schema"
)

type expiring interface {
	proto.Message
	GetExpires() int64
}

// Sweep removes the served records, receipts and checkouts whose time is over. One that
// is renewed meanwhile stays.
func (w *Workspace) Sweep(ctx context.Context) error {
	if err := w.sweep(ctx, w.prefix+"served/", &schema.Served{}); err != nil {
		return err
	}
	if err := w.sweep(ctx, w.checkoutKey(""), &schema.Checkout{}); err != nil {
		return err
	}
	return w.sweep(ctx, w.prefix+"receipt/", &schema.Receipt{})
}

func (w *Workspace) sweep(ctx context.Context, prefix string, value expiring) error {
	now := w.now().UnixNano()
	var deletions []clientv3.Op
	flush := func() error {
		_, err := w.etcd.Txn(ctx).Then(deletions...).Commit()
		deletions = nil
		return err
	}
	err := w.scan(ctx, prefix, func(kv *mvccpb.KeyValue) error {
		if err := decode(kv, value); err != nil || value.GetExpires() > now {
			return err
		}
		key := string(kv.Key)
		if deletions = append(deletions, when(unchanged(key, kv.ModRevision), clientv3.OpDelete(key))); len(deletions) < txnOps {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}
