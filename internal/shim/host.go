// Package shim carries out the tools in a checkout's sync process, once for MCP
// and the command line: it places their paths, takes in the disk, and calls the
// coordinator or works on the local file.
package shim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/anchorage-edit/anchorage/internal/api"
	"github.com/anchorage-edit/anchorage/internal/checkout"
	"github.com/anchorage-edit/anchorage/internal/fault"
	"github.com/anchorage-edit/anchorage/internal/hostapi"
	"github.com/anchorage-edit/anchorage/internal/report"
	"github.com/anchorage-edit/anchorage/internal/sandbox"
	"github.com/anchorage-edit/anchorage/internal/telemetry"
	"github.com/anchorage-edit/anchorage/internal/toolspec"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

const (
	// CallTimeout leaves the caller's own process time to answer within 55 s.
	CallTimeout = 52 * time.Second
	// footnoteBytes is kept free in a result for what the host adds to it.
	footnoteBytes = 300
	reportTimeout = 2 * time.Second
)

// Host runs the tools of one checkout.
type Host struct {
	checkout *checkout.Checkout
	tools    api.ToolServiceClient
	root     string
	// home is the host's state, which holds tokens.
	home      string
	refused   *shelf
	unsettled *shelf
	locals    locals
}

// NewHost returns the tools of a checkout whose state is in the directory state.
func NewHost(c *checkout.Checkout, state string) *Host {
	return &Host{
		checkout: c, tools: c.Client().Tools, root: c.Config().Root, home: filepath.Dir(filepath.Dir(state)),
		refused: newShelf(filepath.Join(state, "refused"), retryLife), unsettled: newShelf(filepath.Join(state, "unsettled"), resendLife),
		locals: locals{file: filepath.Join(state, "local.db")},
	}
}

// Close releases what the host has open.
func (h *Host) Close() { h.locals.close() }

// call is one use of a tool.
type call struct {
	*Host
	ctx       context.Context
	request   *hostapi.ToolRequest
	meta      *api.Call
	arguments toolspec.Arguments
	// firstID is the request id that the caller chose.
	firstID string
	// paths are what the call is about, for the log.
	paths    []string
	local    bool
	footnote string
}

var tools = map[string]func(*call) (*api.Result, error){
	sandbox.Read: (*call).read, sandbox.Grep: (*call).grep, sandbox.Changes: (*call).changes,
	sandbox.Edit: (*call).edit, sandbox.Write: (*call).write, sandbox.Undo: (*call).undo, sandbox.Revert: (*call).revert,
	sandbox.Claim: (*call).claim, sandbox.Release: (*call).release,
}

// Tool answers a call, in time and always with a result. ctx carries the caller's token, if it has its own.
func (h *Host) Tool(ctx context.Context, request *hostapi.ToolRequest) *api.Result {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	ctx, span := telemetry.Start(ctx, "anchorage.host", attribute.String("anchorage.tool", request.Tool))
	defer span.End()
	c := &call{Host: h, ctx: ctx, request: request, meta: h.checkout.Bind(request.Call)}
	c.firstID = c.meta.RequestId
	budget := report.Budget(int(c.meta.MaxResultBytes))
	c.meta.MaxResultBytes = int32(max(budget-footnoteBytes, report.MinBytes))

	result, err := c.run()
	if err != nil {
		result = c.failed(err)
	}
	if c.footnote != "" && len(result.Text)+len(c.footnote) < budget {
		result.Text += "\n" + c.footnote
	}
	telemetry.Refused(span, result.Code)
	return result
}

func (c *call) run() (*api.Result, error) {
	if result, err := c.resume(); result != nil || err != nil {
		return result, err
	}
	var refusal *fault.Error
	if c.arguments, refusal = toolspec.Parse(c.request.Tool, c.request.Arguments); refusal != nil {
		return nil, refusal
	}
	c.meta.SandboxPermissions, c.meta.Justification = c.arguments.Text("sandbox_permissions"), c.arguments.Text("justification")
	return tools[c.request.Tool](c)
}

func (c *call) writes() bool { return sandbox.TraitsOf(c.request.Tool).Writes }

// failed words an error, and has a writing tool's refusal logged.
func (c *call) failed(err error) *api.Result {
	refusal := fault.From(err)
	switch {
	case errors.Is(err, api.ErrDiverged):
		refusal = fault.New(fault.Held, "This checkout is halted: %v. See: agent-shim status", err)
	case refusal == nil:
		refusal = fault.New(fault.Unavailable, "The call could not be completed (%.300v). Try again shortly.", err)
	}
	result := &api.Result{Code: string(refusal.Code), Text: report.Plain(refusal, c.writes())}
	if c.writes() && refusal.Code != fault.Unavailable && refusal.Code != fault.OutcomeUnknown {
		ctx, cancel := context.WithTimeout(c.ctx, reportTimeout)
		defer cancel()
		logged, _ := c.tools.Report(ctx, &api.ReportRequest{Call: c.meta, Tool: c.request.Tool, Paths: c.paths, Local: c.local, Code: result.Code}) // The refusal stands unlogged.
		result.Entry = logged.GetEntry()
	}
	return result
}

// takeIn settles which of places are local, and refuses none: each has its own Refusal.
func (c *call) takeIn(places ...*place) error {
	var inside []string
	// Git says nothing of a path below a file, so that file decides whether it may enter the ledger.
	above := map[*place]string{}
	for _, p := range places {
		if c.paths = append(c.paths, p.name()); p.refusal == nil && p.needs == "" {
			inside = append(inside, p.relative)
			if file := c.fileAbove(p.relative); file != "" {
				above[p], inside = file, append(inside, file)
			}
		}
	}
	if len(inside) == 0 {
		return nil
	}
	return c.persist(func(ctx context.Context) error {
		access, holds, err := c.checkout.TakeIn(ctx, inside)
		if err != nil {
			return err
		}
		c.footnote = holds
		for _, p := range places {
			if a, ok := access[p.relative]; ok && p.refusal == nil && p.needs == "" {
				if p.refusal = a.Refusal; a.Local {
					p.needs = sandbox.WorkspaceWrite
				}
				if file := above[p]; access[file].Local && c.writes() {
					p.refusal = fault.New(fault.BadRequest, "%s is a local file, so nothing can be made below it.", tree.Show(file))
				}
				if a.Note != "" {
					c.footnote = a.Note
				}
			}
		}
		return nil
	})
}

// only returns the one path of a call, taken in.
func (c *call) only(name string) (*place, error) {
	p := c.place(name, true)
	if err := c.takeIn(p); err != nil {
		return nil, err
	}
	if c.local = p.local(); p.refusal != nil {
		return nil, p.refusal
	}
	return p, nil
}

// onDisk waits until the checkout has what a call did.
func (c *call) onDisk(result *api.Result, err error, paths ...string) (*api.Result, error) {
	if err != nil || result.Code != "" {
		return result, err
	}
	// With no entry, someone else's did the work, and it may not have arrived yet.
	if late := c.persist(func(ctx context.Context) error {
		return c.checkout.Await(ctx, cmp.Or(result.Entry, checkout.Newest), paths)
	}); late != nil {
		c.footnote = fmt.Sprintf("It is in the workspace, but not yet on this disk: %.200v", late)
	}
	return result, nil
}
