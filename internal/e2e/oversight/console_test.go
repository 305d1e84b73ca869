package oversight

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	ft "github.com/anchorage-edit/anchorage/internal/fleettest"
)

const payGo = "package shop\n\nfunc Total(items []Item) int {\n\tsum := 0\n\tfor _, it := range items {\n\t\tsum += it.Price\n\t}\n\treturn sum\n}\n"

type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("the console is not tested: chromium is not on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stopProgram := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stopTab := chromedp.NewContext(ctx)
	ctx, stopWaiting := context.WithTimeout(ctx, 5*time.Minute)
	t.Cleanup(func() { stopWaiting(); stopTab(); stopProgram() })
	return browser{t, ctx}
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ft.Must(b.t, chromedp.Do(b.ctx, actions...))
}

func (b browser) holds(expression string) bool {
	held, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
	return err == nil && held
}

func (b browser) shows(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		ft.Eventually(b.t, "the page shows "+text, func() bool { return b.holds(fmt.Sprintf("document.body.innerText.includes(%q)", text)) })
	}
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// look checks that the page fits a phone. With ANCHORAGE_SCREENSHOTS, it also leaves pictures in that directory.
func (b browser) look(name string) {
	b.t.Helper()
	for _, screen := range []struct {
		scheme        string
		width, height int64
	}{{"dark", 390, 780}, {"light", 1100, 640}} {
		b.do(chromedp.EmulateViewport(screen.width, screen.height))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
			emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}})
		ft.Must(b.t, err)
		if !b.holds("document.documentElement.scrollWidth <= innerWidth") {
			b.t.Errorf("%s is wider than %d pixels", name, screen.width)
		}
		if dir := os.Getenv("ANCHORAGE_SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			ft.Must(b.t, err)
			ft.Must(b.t, os.WriteFile(filepath.Join(dir, name+"-"+screen.scheme+".png"), picture, 0o644))
		}
	}
}

func TestConsole(t *testing.T) {
	t.Parallel()
	b, f := newBrowser(t), ft.New(t)
	one, two := f.Pair(map[string]string{"src/pay.go": payGo}, false)
	lead := one.Agent("--session", "lead")
	at := lead.Read("src/pay.go").At
	reviewer := two.Agent("--session", "reviewer", "--parent", "lead", "--sandbox", "read-only")
	escalate := func(tool, why string, args ft.Args) chan ft.Result {
		answer := make(chan ft.Result, 1)
		args["sandbox_permissions"], args["justification"] = "workspace-write", why
		go func() {
			result := reviewer.Call(tool, args)
			for strings.Contains(result.Text, "E_APPROVAL_PENDING") {
				result = reviewer.Call(tool, args)
			}
			answer <- result
		}()
		return answer
	}
	visit := func(page string) { b.click(`nav a[href^="#/` + page + `"]`) }

	b.do(chromedp.Navigate(f.URL), chromedp.SendKeys(chromedp.CSS("input"), f.AgentToken+"\r"))
	b.shows("does not allow this")
	b.look("sign-in")
	b.do(chromedp.Evaluate[chromedp.Void]("location.hash = '#token=" + f.AdminToken + "'"))
	b.shows("Nothing is waiting")
	if !b.holds("!location.href.includes('token')") {
		t.Error("the token stayed in the address")
	}

	fixed := strings.Replace(payGo, "it.Price", "it.Price * it.Count", 1)
	answer := escalate("edit", "Total ignores how many of each item were ordered", ft.Args{"path": "src/pay.go", "edits": []ft.Args{ft.Replace(at[6], "", "\t\tsum += it.Price * it.Count")}})
	b.shows("lead › reviewer", "it.Price * it.Count", " left")
	b.look("approvals")
	b.click("button.approve")
	(<-answer).OK()
	one.Sees("src/pay.go", fixed)

	answer = escalate("write", hostile, ft.Args{"path": "<b>x", "content": hostile})
	b.shows(`\u001b[2J\u202e<img src=x`, "<b>x")
	if b.holds("document.querySelector('main img, main b') || /[\\u001b\\u202e]/.test(document.body.innerText)") {
		t.Error("an agent's text did not stay text")
	}
	b.do(chromedp.KeyEvent("j"), chromedp.KeyEvent("d"))
	(<-answer).Unwritten("E_APPROVAL_DENIED")

	visit("activity")
	b.shows("denied")
	lead.Edit("src/pay.go", ft.Replace(at[6], "", "late")).Unwritten("E_RANGE_STALE")
	ft.Eventually(t, "the refusal arrives live", func() bool { return b.holds("document.querySelector('summary').innerText.includes('E_RANGE_STALE')") })
	b.click("summary")
	b.shows("The lines had changed", "changed by reviewer on h2")
	b.look("activity")
	b.do(chromedp.SetValue(chromedp.CSS("select[name=kind]"), "edit"))
	b.click(".filters button")
	ft.Eventually(t, "only the edit is listed", func() bool { return b.holds("document.querySelectorAll('summary').length === 1") })
	b.click("summary")
	b.shows("it.Price * it.Count")
	b.click("details a.mono")
	b.shows("Who wrote each line", "return sum", "reviewer on h2")
	b.look("files")

	visit("overview")
	b.shows("Most contended files", "Edits: 2", "Refusals and conflicts: 2")
	b.look("overview")

	lead.Call("claim", ft.Args{"paths": []string{"src/"}, "note": "renaming Total"}).OK()
	visit("sessions")
	b.click("ul ul button.revert")
	b.shows("E_CLAIMED")
	visit("fleet")
	b.shows("renaming Total", two.Dir, "up to date")
	b.look("fleet")
	b.click("td button")
	b.shows("No path is claimed")

	visit("sessions")
	b.click("ul ul button.revert")
	b.shows("Nothing has changed yet", "it.Price * it.Count")
	b.look("sessions")
	one.Shim("sync")
	one.Has("src/pay.go", fixed)
	b.click("button.confirm")
	two.Sees("src/pay.go", payGo)

	b.do(chromedp.Evaluate[chromedp.Void]("location.hash = '#token=" + f.Token("auditor", "reader") + "'"))
	b.shows("Filter")
	visit("sessions")
	b.shows("reviewer")
	if b.holds("document.querySelector('button.revert, nav a[href*=approvals]')") {
		t.Error("an auditor is offered what only an approver may do")
	}
}

func TestConsoleResistsOtherSites(t *testing.T) {
	t.Parallel()
	f := ft.New(t)
	get := func(host string) (int, http.Header) {
		request, err := http.NewRequest(http.MethodGet, f.URL, nil)
		ft.Must(t, err)
		request.Host = host
		response, err := http.DefaultClient.Do(request)
		ft.Must(t, err)
		defer response.Body.Close()
		return response.StatusCode, response.Header
	}
	if status, _ := get("rebound.example:7420"); status != http.StatusMisdirectedRequest {
		t.Errorf("a request for another name got status %d", status)
	}
	status, header := get("localhost:7420")
	if policy := header.Get("Content-Security-Policy"); status != http.StatusOK || !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the page has status %d and the policy %q", status, policy)
	}
	if header.Get("Set-Cookie")+header.Get("Access-Control-Allow-Origin") != "" {
		t.Errorf("the page gives other sites something to use: %v", header)
	}
}
