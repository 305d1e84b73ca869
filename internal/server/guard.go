package server

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"connectrpc.com/connect"
	"golang.org/x/time/rate"

	"github.com/anchorage-edit/anchorage/coord"
	"github.com/anchorage-edit/anchorage/internal/api"
	"github.com/anchorage-edit/anchorage/internal/fault"
	"github.com/anchorage-edit/anchorage/internal/telemetry"
)

// guard checks a call's token, role and rate before any of its body is read.
type guard struct {
	coordinator *coord.Coordinator
	stopping    context.Context
	errors      *connect.ErrorWriter
	perSecond   int
	limiters    sync.Map // by token name
}

func newGuard(stopping context.Context, coordinator *coord.Coordinator, perSecond int) *guard {
	return &guard{coordinator: coordinator, stopping: stopping, errors: connect.NewErrorWriter(), perSecond: perSecond}
}

func (g *guard) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, err := g.admit(telemetry.Extract(r.Context(), r.Header), api.Bearer(r.Header), roles[r.URL.Path])
		if err != nil {
			_ = g.errors.Write(w, r, err) // The caller has gone.
			return
		}
		// Other calls get time to finish at shutdown, but this one never would.
		if r.URL.Path == api.SyncServiceFollowProcedure {
			var cancel context.CancelFunc
			ctx, cancel = context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(g.stopping, cancel)()
		}
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (g *guard) admit(ctx context.Context, secret string, admitted []string) (context.Context, error) {
	ctx, who, err := g.coordinator.Authenticate(ctx, secret)
	if refusal := fault.From(err); refusal != nil {
		return nil, api.Refuse(connect.CodeUnauthenticated, refusal)
	} else if err != nil {
		// As a refusal, this tells the caller that its call certainly did not land.
		return nil, api.ToWire(fault.New(fault.Unavailable, "The coordinator cannot reach its ledger: %v.", err))
	}
	if !slices.Contains(admitted, who.Role) {
		return nil, api.ToWire(fault.New(fault.Forbidden, "The token %s has the role %s, which does not allow this.", who.Name, who.Role))
	}
	limiter, ok := g.limiters.Load(who.Name)
	if !ok {
		limiter, _ = g.limiters.LoadOrStore(who.Name, rate.NewLimiter(rate.Limit(g.perSecond), 2*g.perSecond))
	}
	if !limiter.(*rate.Limiter).Allow() {
		return nil, api.Refuse(connect.CodeResourceExhausted,
			fault.New(fault.Unavailable, "The token %s is over its limit of %d calls a second.", who.Name, g.perSecond))
	}
	return ctx, nil
}
