package coord

import (
	"cmp"
	"context"

	"github.com/anchorage-edit/anchorage/internal/api"
	"github.com/anchorage-edit/anchorage/internal/fault"
	"github.com/anchorage-edit/anchorage/internal/grep"
	"github.com/anchorage-edit/anchorage/internal/hashline"
	"github.com/anchorage-edit/anchorage/internal/report"
	"github.com/anchorage-edit/anchorage/internal/sandbox"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

type toolService struct{ *Coordinator }

func (s toolService) Read(ctx context.Context, request *api.ReadRequest) (*api.Result, error) {
	return s.gate(ctx, request.Call, use{tool: sandbox.Read, paths: []string{request.Path}}, func(c *call) (*api.Result, error) {
		if refusal := tree.CheckPath(request.Path); refusal != nil {
			return nil, refusal
		}
		if err := c.catchUp(c.ctx); err != nil {
			return nil, err
		}
		view, err := hashline.Open(c.Files(c.ctx), request.Path)
		if refusal := fault.From(err); refusal != nil {
			return nil, fault.New(refusal.Code, "%s: %s", tree.Show(request.Path), refusal.Message)
		} else if err != nil {
			return nil, err
		}
		page, refusal := report.Read(view, int(request.Offset), int(request.Limit), c.budget())
		if refusal != nil {
			return nil, refusal
		}
		text, err := c.serve(page)
		return &api.Result{Text: text}, err
	})
}

func (s toolService) Grep(ctx context.Context, request *api.GrepRequest) (*api.Result, error) {
	return s.gate(ctx, request.Call, use{tool: sandbox.Grep}, func(c *call) (*api.Result, error) {
		pattern, refusal := grep.Compile(request.Pattern)
		if refusal != nil {
			return nil, refusal
		}
		if request.Context < 0 || request.Limit < 0 {
			return nil, fault.New(fault.BadRequest, "context and limit cannot be negative.")
		}
		if err := c.catchUp(c.ctx); err != nil {
			return nil, err
		}
		files, more := c.Files(c.ctx), request.More
		left := min(cmp.Or(int(request.Limit), report.DefaultMatches), report.MaxMatches)
		var hits []report.Hits
		for _, path := range request.Paths {
			head := files.Head(path)
			if !head.IsFile() {
				continue
			}
			content, err := files.Content(head.Digest)
			if err := cmp.Or(err, c.ctx.Err()); err != nil {
				return nil, err
			}
			file, found := pattern.Search(content, left+1)
			shown := found[:min(len(found), left)]
			if left -= len(shown); len(shown) > 0 {
				hits = append(hits, report.Hits{View: hashline.View{File: file, Path: path, Digest: head.Digest}, Lines: shown})
			}
			if len(shown) < len(found) {
				more = true
				break
			}
		}
		text, err := c.serve(report.Grep(hits, min(int(request.Context), report.MaxContext), more, c.budget()))
		return &api.Result{Text: text}, err
	})
}
