package shim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/anchorage-edit/anchorage/internal/api"
	"github.com/anchorage-edit/anchorage/internal/fault"
	"github.com/anchorage-edit/anchorage/internal/hashline"
	"github.com/anchorage-edit/anchorage/internal/localfile"
	"github.com/anchorage-edit/anchorage/internal/proposal"
	"github.com/anchorage-edit/anchorage/internal/report"
	"github.com/anchorage-edit/anchorage/internal/sandbox"
	"github.com/anchorage-edit/anchorage/internal/schema"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

// maxLocalAttempts bounds how often a file that keeps changing is planned for again.
const maxLocalAttempts = 8

const noRows = "No rows are shown, because reading this file needs approval too."

// localChange is a writing call on one local file.
type localChange struct {
	*call
	place     *place
	kind      string
	arguments proto.Message
	items     int
	plan      func(*localfile.Store) (hashline.Plan, error)

	admitted *api.AdmitResponse
	author   hashline.Author
	undoes   []uint64
	// granted is the fingerprint that a person has allowed.
	granted []byte
}

func (l *localChange) run() (*api.Result, error) {
	admitted, denied, err := l.admit(l.place)
	if denied != nil || err != nil {
		return denied, err
	}
	l.admitted = admitted
	l.author = hashline.Author{Principal: admitted.Principal, Session: l.meta.Session, Host: l.meta.Host, Certain: l.meta.Certain}
	for range maxLocalAttempts {
		var result *api.Result
		var proposed proposal.Proposal
		err := l.withLocal(l.place.absolute, func(store *localfile.Store) (err error) {
			result, proposed, err = l.attempt(store)
			return err
		})
		if err == nil && result == nil {
			// The store is free while a person is asked, and the call is checked again afterwards.
			result, err = l.escalate(l.place, l.arguments, proposed.Fingerprint, proposed.Diff)
			l.granted = proposed.Fingerprint
		}
		if result != nil || err != nil && !errors.Is(err, localfile.ErrChanged) {
			return result, err
		}
	}
	return nil, fault.New(fault.VersionStale, "Some program keeps changing %s.", tree.Show(l.place.absolute))
}

// attempt returns a result, or else what a person must allow first.
func (l *localChange) attempt(store *localfile.Store) (*api.Result, proposal.Proposal, error) {
	var none proposal.Proposal
	plan, err := l.plan(store)
	switch {
	case err != nil:
		return nil, none, err
	case len(plan.Failures) > 0:
		return l.refuse(store, plan.Failures), none, nil
	case len(plan.Changes) == 0 && !l.mayRead():
		return &api.Result{Text: "This call would change nothing, so nobody was asked. " + noRows}, none, nil
	case len(plan.Changes) == 0:
		return l.landed(store, plan, 0), none, nil
	}
	if l.admitted.Ask {
		if proposed, err := proposal.Of(store, plan.Changes); err != nil || !bytes.Equal(proposed.Fingerprint, l.granted) {
			return nil, proposed, err
		}
	}
	if err := l.ctx.Err(); err != nil {
		return nil, none, err
	}
	l.unsettled.put(l.trail(), []byte(reachedDisk))
	if err := store.Write(plan.Changes[0]); err != nil {
		return nil, none, err
	}
	// What is written must be logged, whether or not its caller still waits.
	defer l.outliveCaller()()
	entry := &schema.Entry{
		Kind: l.kind, Principal: l.author.Principal, Session: l.author.Session, Host: l.author.Host, Certain: l.author.Certain, Undoes: l.undoes,
	}
	if entry.Seq, err = l.log(l.request.Tool, l.place.absolute, ""); err == nil {
		err = store.Append(entry, plan.Changes[0])
	}
	if err != nil {
		return &api.Result{Text: fmt.Sprintf("Changed %s, but could not log it, so it cannot be undone: %.200v", tree.Show(l.place.absolute), err)}, none, nil
	}
	return l.landed(store, plan, entry.Seq), none, nil
}

// outliveCaller keeps the call's deadline, but no longer lets it be cancelled.
func (c *call) outliveCaller() (release func()) {
	deadline, _ := c.ctx.Deadline() // Every call has one.
	c.ctx, release = context.WithDeadline(context.WithoutCancel(c.ctx), deadline)
	return release
}

// mayRead is false while the file is one that only a person can let the caller see.
func (l *localChange) mayRead() bool { return !l.admitted.Ask || l.place.needs != sandbox.FullAccess }

func (l *localChange) refuse(store *localfile.Store, failures []*hashline.Failure) *api.Result {
	if !l.mayRead() {
		for i, f := range failures {
			failures[i] = &hashline.Failure{Index: f.Index, Path: f.Path, Code: f.Code, Message: f.Message, By: f.By}
			if f.Code == fault.NoMatch || f.Code == fault.AmbiguousMatch {
				failures[i].Message = "old_text does not match exactly once."
			}
		}
		l.footnote = noRows
	}
	seq, _ := l.log(l.request.Tool, l.place.absolute, failures[0].Code) // The refusal stands unlogged.
	page := report.Refusal{Failures: failures, Seq: seq, Items: l.items, Caller: l.author}.Page(l.budget())
	return &api.Result{Code: string(failures[0].Code), Entry: seq, Text: serveLocal(store, page)}
}

func (l *localChange) landed(store *localfile.Store, plan hashline.Plan, seq uint64) *api.Result {
	heading := "Landed"
	switch l.kind {
	case schema.KindWrite:
		return &api.Result{Entry: seq, Text: report.Wrote(seq, l.place.absolute, store.Head(l.place.absolute).Version)}
	case schema.KindUndo:
		heading = fmt.Sprintf("Undid change %d", l.undoes[0])
	}
	if !l.mayRead() {
		plan.News = nil
	}
	return &api.Result{Entry: seq, Text: serveLocal(store, report.Landed{Plan: plan, Seq: seq, Caller: l.author, Source: store}.Page(heading, l.budget()))}
}

func (c *call) editLocal(p *place, batch []*api.Item) (*api.Result, error) {
	items := make([]hashline.Item, len(batch))
	for i, item := range batch {
		items[i] = item.Plain()
	}
	l := &localChange{call: c, place: p, kind: schema.KindEdit, arguments: &api.EditRequest{Edits: batch}, items: len(batch)}
	l.plan = func(store *localfile.Store) (hashline.Plan, error) {
		return hashline.Edit(store, l.author, store.Records(hashline.Keys(items)), items)
	}
	return l.run()
}

func (c *call) writeLocal(p *place, content, base string) (*api.Result, error) {
	l := &localChange{call: c, place: p, kind: schema.KindWrite, arguments: &api.WriteRequest{Content: content, Base: base}}
	l.plan = func(store *localfile.Store) (hashline.Plan, error) {
		return hashline.Write(store, l.author, store.Records(hashline.WriteKeys(p.absolute, content)), p.absolute, content, base)
	}
	return l.run()
}

func (c *call) undoLocal(p *place, named uint64) (*api.Result, error) {
	l := &localChange{call: c, place: p, kind: schema.KindUndo, arguments: &api.UndoRequest{Entry: named}}
	l.plan = func(store *localfile.Store) (hashline.Plan, error) {
		undone := schema.Undone{}
		l.undoes = nil
		err := store.EachRevision(p.absolute, func(entry *schema.Entry) bool {
			own := entry.Principal == l.author.Principal && slices.Contains(l.admitted.Lineage, entry.Session)
			if undone.Stands(entry) && own && (entry.Seq == named || named == 0 && entry.Kind != schema.KindUndo) {
				l.undoes = []uint64{entry.Seq}
			}
			return l.undoes == nil
		})
		if err == nil && l.undoes == nil {
			err = fault.New(fault.NotFound, "This session and its ancestors have no such edit of %s left to undo.", tree.Show(p.absolute))
		}
		if err != nil {
			return hashline.Plan{}, err
		}
		return hashline.Undo(store, l.author, []hashline.Target{{Seq: l.undoes[0], Paths: []string{p.absolute}}})
	}
	return l.run()
}
