package shim

import (
	"crypto/rand"
	"os"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/anchorage-edit/anchorage/internal/api"
	"github.com/anchorage-edit/anchorage/internal/fault"
	"github.com/anchorage-edit/anchorage/internal/grep"
	"github.com/anchorage-edit/anchorage/internal/hashline"
	"github.com/anchorage-edit/anchorage/internal/localfile"
	"github.com/anchorage-edit/anchorage/internal/report"
	"github.com/anchorage-edit/anchorage/internal/sandbox"
	"github.com/anchorage-edit/anchorage/internal/schema"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

// locals is the store of local files, opened when first needed. One call uses it at a time.
type locals struct {
	file   string
	mu     sync.Mutex
	store  *localfile.Store
	pruned time.Time
}

func (l *locals) use(do func(*localfile.Store) error) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.store == nil {
		if l.store, err = localfile.Open(l.file); err != nil {
			return err
		}
	}
	if time.Since(l.pruned) > time.Hour {
		if err := l.store.Prune(time.Now()); err != nil {
			return err
		}
		l.pruned = time.Now()
	}
	return do(l.store)
}

// pathOf returns the local file that an entry changed, or "".
func (l *locals) pathOf(entry uint64) (path string) {
	if _, err := os.Stat(l.file); entry > 0 && err == nil {
		_ = l.use(func(store *localfile.Store) error { path = store.PathOf(entry); return nil }) // Then it is looked for in the workspace.
	}
	return path
}

func (l *locals) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.store != nil {
		_ = l.store.Close() // Every write was synced.
	}
}

func (c *call) admitRequest(p *place) *api.AdmitRequest {
	needs := p.needs
	if !c.writes() && needs == sandbox.WorkspaceWrite {
		needs = sandbox.ReadOnly
	}
	return &api.AdmitRequest{Call: c.meta, Tool: c.request.Tool, Needs: string(needs), Paths: []string{p.absolute}}
}

// admit passes the coordinator's gate before the file is so much as looked at.
func (c *call) admit(p *place) (admitted *api.AdmitResponse, denied *api.Result, err error) {
	for {
		if admitted, err = ask(c, c.tools.Admit, c.admitRequest(p)); err != nil || admitted.Result.GetCode() == "" {
			return admitted, nil, err
		}
		if !admitted.Result.Spent {
			return nil, admitted.Result, nil
		}
		c.goOnAs(nextID(c.meta.RequestId))
	}
}

// escalate returns a result unless a person has allowed the call.
func (c *call) escalate(p *place, arguments proto.Message, fingerprint []byte, diff string) (*api.Result, error) {
	raw, err := proto.MarshalOptions{Deterministic: true}.Marshal(arguments)
	if err != nil {
		return nil, err
	}
	digest := tree.Sum(raw)
	result, err := send(c, c.tools.Escalate, &api.EscalateRequest{Admit: c.admitRequest(p), Arguments: digest[:], Fingerprint: fingerprint, Diff: diff})
	if fault.Is(err, fault.OutcomeUnknown) {
		return nil, fault.New(fault.Unavailable, "The coordinator went away while this call waited for approval. Send it again.")
	}
	if err != nil || result.Code != "" {
		return result, err
	}
	return nil, nil
}

// log makes an entry about a local file, without its content, and returns its number.
func (c *call) log(tool, path string, code fault.Code) (uint64, error) {
	meta := proto.CloneOf(c.meta)
	meta.RequestId = rand.Text()
	logged, err := ask(c, c.tools.Report, &api.ReportRequest{Call: meta, Tool: tool, Paths: []string{path}, Local: true, Code: string(code)})
	return logged.GetEntry(), err
}

// withLocal runs do once the store has the file as it is on the disk.
func (c *call) withLocal(path string, do func(*localfile.Store) error) error {
	return c.locals.use(func(store *localfile.Store) error {
		change, err := store.Observe(path)
		if err == nil && change.Before != change.After {
			entry := &schema.Entry{Kind: schema.KindCapture, Host: c.meta.Host}
			if entry.Seq, err = c.log(sandbox.Read, path, ""); err == nil {
				err = store.Append(entry, change)
			}
		}
		if err != nil {
			return err
		}
		return do(store)
	})
}

func serveLocal(store *localfile.Store, page *report.Page) string {
	keys, _ := store.Serve(page.Records()) // Without keys, the rows are left out.
	return page.Text(keys)
}

func (c *call) showLocal(p *place, render func(hashline.View) (*report.Page, *fault.Error)) (*api.Result, error) {
	admitted, denied, err := c.admit(p)
	if err == nil && admitted.GetAsk() {
		denied, err = c.escalate(p, &api.ReadRequest{Offset: c.arguments.Count("offset"), Limit: c.arguments.Count("limit")}, nil, "")
	}
	if denied != nil || err != nil {
		return denied, err
	}
	result := &api.Result{}
	return result, c.withLocal(p.absolute, func(store *localfile.Store) error {
		view, err := hashline.Open(store, p.absolute)
		if refusal := fault.From(err); refusal != nil {
			return fault.New(refusal.Code, "%s: %s", tree.Show(p.absolute), refusal.Message)
		} else if err != nil {
			return err
		}
		page, refusal := render(view)
		if refusal != nil {
			return refusal
		}
		result.Text = serveLocal(store, page)
		return nil
	})
}

func (c *call) budget() int { return int(c.meta.MaxResultBytes) }

func (c *call) readLocal(p *place) (*api.Result, error) {
	return c.showLocal(p, func(view hashline.View) (*report.Page, *fault.Error) {
		return report.Read(view, int(c.arguments.Count("offset")), int(c.arguments.Count("limit")), c.budget())
	})
}

func (c *call) grepLocal(p *place, pattern *grep.Pattern, limit int) (*api.Result, error) {
	return c.showLocal(p, func(view hashline.View) (*report.Page, *fault.Error) {
		var hits []report.Hits
		_, found := pattern.Search(view.Bytes(), limit+1)
		if len(found) > 0 {
			hits = append(hits, report.Hits{View: view, Lines: found[:min(len(found), limit)]})
		}
		return report.Grep(hits, min(int(c.arguments.Count("context")), report.MaxContext), len(found) > limit, c.budget()), nil
	})
}
