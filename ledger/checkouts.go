package ledger

import (
	"context"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/anchorage-edit/anchorage/internal/schema"
)

// checkoutLife is how long a checkout that has gone silent is still listed.
const checkoutLife = 24 * time.Hour

func (w *Workspace) checkoutKey(id string) string { return w.prefix + "checkout/" + id }

// PutCheckout stores what a checkout says of itself. It is no part of the log.
func (w *Workspace) PutCheckout(ctx context.Context, status *schema.Checkout) error {
	status.Seen, status.Expires = w.now().UnixNano(), w.now().Add(checkoutLife).UnixNano()
	key, value := w.checkoutKey(status.Id), encode(status)
	return w.puts.run(ctx, []*batched{{key: key, op: clientv3.OpPut(key, value), bytes: len(value)}})
}

// DropCheckout forgets a checkout.
func (w *Workspace) DropCheckout(ctx context.Context, id string) error {
	_, err := w.etcd.Delete(ctx, w.checkoutKey(id))
	return err
}

// Checkouts returns what each checkout last said.
func (w *Workspace) Checkouts(ctx context.Context) (all []*schema.Checkout, err error) {
	err = w.scan(ctx, w.checkoutKey(""), func(kv *mvccpb.KeyValue) error {
		all = append(all, &schema.Checkout{})
		return decode(kv, all[len(all)-1])
	})
	return all, err
}

// Size returns the bytes that etcd has in use.
func (l *Ledger) Size(ctx context.Context) (int64, error) {
	status, err := l.etcd.Status(ctx, append(l.etcd.Endpoints(), "")[0]) // An embedded etcd has no endpoint.
	if err != nil {
		return 0, err
	}
	return status.DbSizeInUse, nil
}
