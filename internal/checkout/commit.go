package checkout

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/anchorage-edit/anchorage/internal/api"
	"github.com/anchorage-edit/anchorage/internal/fault"
	"github.com/anchorage-edit/anchorage/internal/git"
	"github.com/anchorage-edit/anchorage/internal/hostapi"
	"github.com/anchorage-edit/anchorage/internal/reconcile"
	"github.com/anchorage-edit/anchorage/internal/schema"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

// Commit makes one git commit of the workspace. The ledger takes it first, and
// this checkout then follows like any other, so two commits can never diverge.
func (c *Checkout) Commit(ctx context.Context, request *hostapi.CommitRequest) (*hostapi.CommitResponse, error) {
	if strings.TrimSpace(request.Message) == "" {
		return nil, fault.New(fault.BadRequest, "A commit needs a message.")
	}
	response := &hostapi.CommitResponse{}
	err := c.settled(ctx, goal{everything: true, dirs: []string{""}}, func(own context.Context) error {
		status := c.status()
		switch head := c.index.progress.Head; {
		case !InStep(status):
			return fault.New(fault.Held, "This checkout does not equal the workspace. agent-shim status says why, and what clears it.")
		case !c.repo.IsTop() || head == "":
			return errors.New("commit needs a checkout that is a whole git work tree with a first commit")
		case head != c.base():
			return fmt.Errorf("HEAD is behind the workspace's base commit. %s", c.git.notice)
		}
		return c.commit(ctx, own, request, response)
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

func (c *Checkout) commit(asCaller, own context.Context, request *hostapi.CommitRequest, response *hostapi.CommitResponse) error {
	parent := c.index.progress.Head
	treeID, err := c.writeTree(own, parent)
	if err != nil {
		return err
	}
	differences, err := c.repo.Diff(own, parent, treeID)
	if err != nil || len(differences) == 0 {
		return err
	}
	paths := make([]string, len(differences))
	for i, d := range differences {
		paths[i] = d.Path
	}
	authors, err := c.client.Sync.Authors(own, &api.AuthorsRequest{Call: c.call(), Paths: paths})
	if err != nil {
		return err
	}
	move := &schema.Git{From: parent}
	if move.Commit, err = c.repo.CommitTree(own, treeID, parent, request.Message, authors.Sessions, request.Environment); err != nil {
		return err
	}
	if move.Pack, err = c.sharePack(own, parent, move.Commit); err != nil {
		return err
	}
	answer, err := c.client.Sync.Capture(asCaller, &api.CaptureRequest{Call: c.Bind(request.Call), Git: move, Commit: true})
	if err != nil {
		return err
	}
	if answer.BaseMoved {
		return errUnsettled // Someone else has just committed. Follow them, and commit what is left.
	}
	response.Commit, response.Files = move.Commit, int64(len(paths))
	return c.round(own, goal{everything: true, hurry: true})
}

func (c *Checkout) writeTree(ctx context.Context, parent string) (string, error) {
	head, err := c.git.headTree(ctx, c.repo)
	if err != nil {
		return "", err
	}
	offDisk, err := c.deletedSince(ctx, head)
	if err != nil {
		return "", err
	}
	var onDisk []string
	for _, p := range sortedKeys(c.files) {
		switch f := c.files[p]; {
		case !f.ledger.Exists() || f.place != reconcile.Synced:
		case f.disk.Exists():
			onDisk = append(onDisk, p)
		default:
			content, err := c.content(ctx, f.ledger.Digest)
			if err != nil {
				return "", err
			}
			if c.repo.BlobOf(content, f.ledger.Mode) != head[p] {
				offDisk = append(offDisk, git.File{Path: p, Mode: f.ledger.Mode, Content: content})
			}
		}
	}
	return c.repo.WriteTree(ctx, parent, onDisk, offDisk, c.state)
}

// deletedSince returns the removal of each file of head that the workspace has
// deleted. It also lacks files that never entered it, such as an LFS file that
// another checkout pulled. Where that could be so, the history decides.
func (c *Checkout) deletedSince(ctx context.Context, head map[string]git.Blob) (removals []git.File, err error) {
	var missing []string
	var blobs []git.Blob
	for p, blob := range head {
		if f := c.files[p]; tree.CheckPath(p) == nil && (f == nil || !f.ledger.Exists() && !f.disk.Exists() && f.note == "") {
			c.edit(p)
			missing, blobs, c.dirty[p] = append(missing, p), append(blobs, blob), true
		}
	}
	if err := c.classify(ctx, missing); err != nil {
		return nil, err
	}
	fits := map[git.Blob]bool{}
	if err := c.repo.Read(ctx, blobs, func(blob git.Blob, _ []byte) error { fits[blob] = true; return nil }); err != nil {
		return nil, err
	}
	for _, p := range missing {
		if c.files[p].place != reconcile.Synced || c.git.index.Sparse[p] || !fits[head[p]] {
			history, err := c.client.Sync.History(ctx, &api.HistoryRequest{Call: c.call(), Path: p, Limit: 1})
			if err != nil {
				return nil, err
			}
			if len(history.Entries) == 0 {
				continue
			}
		}
		removals = append(removals, git.File{Path: p})
	}
	return removals, nil
}
