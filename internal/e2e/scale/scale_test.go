//go:build linux

// Package scale measures real processes on large trees. It reads their use of
// memory and CPU from /proc.
package scale

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/anchorage-edit/anchorage/internal/fleettest"
)

func TestMain(m *testing.M) {
	if !strings.Contains(strings.Join(os.Args, " "), "-test.bench") {
		os.Exit(m.Run()) // There are only benchmarks here, so nothing needs building.
	}
	os.Exit(fleettest.Main(m))
}

func seconds(do func()) float64 {
	began := time.Now()
	do()
	return time.Since(began).Seconds()
}

func megabytes(b *testing.B, pid int, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	fleettest.Must(b, err)
	kilobytes, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)[1]), 64)
	fleettest.Must(b, err)
	return kilobytes / 1024
}

// cpuSeconds includes the children that the process has waited for, which are git's.
func cpuSeconds(b *testing.B, pid int) (total float64) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fleettest.Must(b, err)
	_, after, _ := strings.Cut(string(stat), ") ")
	for _, field := range strings.Fields(after)[11:15] {
		ticks, err := strconv.ParseFloat(field, 64)
		fleettest.Must(b, err)
		total += ticks / 100
	}
	return total
}

// BenchmarkGoSource attaches a copy of Go's src tree, fills a second host from
// it, and has a fork there edit with anchors from the first. Git is the baseline.
func BenchmarkGoSource(b *testing.B) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	fleettest.Must(b, err)
	for b.Loop() {
		fleet := fleettest.New(b)
		one, two, repo, clone := fleet.Host(), fleet.Host(), fleet.Host(), fleet.Host()
		for _, host := range []*fleettest.Host{one, repo} {
			fleettest.Must(b, os.CopyFS(host.Dir, os.DirFS(filepath.Join(strings.TrimSpace(string(goroot)), "src"))))
		}
		flush := func() { fleettest.Run(b, fleet.Root, nil, "", "sync") }
		flush()
		attach := seconds(func() { one.Attach() })
		fill := seconds(func() { two.Attach() })
		repo.Git("init", "-q")
		add := seconds(func() { repo.Git("add", "-A"); repo.Git("-c", "gc.auto=0", "commit", "-qm", "Start") })
		flush()
		cloning := seconds(func() { clone.Git("clone", "-q", "--no-local", repo.Dir, ".") })

		anchor := one.Agent("--session", "root").Read("sort/sort.go").AnchorOf("package sort")
		two.Agent("--session", "fork", "--parent", "root").Edit("sort/sort.go", fleettest.After(anchor, "// From the fork.")).OK()
		one.Sees("sort/sort.go", two.Get("sort/sort.go"))
		if out := fleettest.Run(b, fleet.Root, nil, "", "diff", "-r", one.Dir, two.Dir); out.Status != 0 || one.Get("sort/sort.go") == repo.Get("sort/sort.go") {
			b.Fatalf("the hosts differ, or lack the edit:\n%.2000s", out.Stdout)
		}
		b.ReportMetric(float64(two.Status().Files), "files")
		b.ReportMetric(attach, "attach-s")
		b.ReportMetric(attach/add, "attach/git-add")
		b.ReportMetric(fill, "fill-s")
		b.ReportMetric(fill/cloning, "fill/git-clone")
		b.ReportMetric(megabytes(b, fleet.Server().Process.Pid, "VmHWM"), "coordinator-peak-MB")
		b.ReportMetric(max(megabytes(b, one.Status().Pid, "VmHWM"), megabytes(b, two.Status().Pid, "VmHWM")), "sync-peak-MB")
	}
}

// BenchmarkIdle watches the sync process of a git checkout of 100,000 files
// while nothing happens. Full scans are rarer than the watch is long, so one is
// timed apart and its share added.
func BenchmarkIdle(b *testing.B) {
	const files, perDir, watch = 100_000, 50, 40 * time.Second
	for b.Loop() {
		host := fleettest.New(b).Host()
		for i := range files {
			host.Put(fmt.Sprintf("module%03d/package%04d/file%06d.go", i/perDir/perDir, i/perDir, i), fmt.Sprintf("package p // %d\n", i%1000))
		}
		host.Git("init", "-q")
		host.Git("add", "-A")
		host.Git("-c", "gc.auto=0", "commit", "-qm", "Start")
		b.ReportMetric(seconds(func() { host.Attach() }), "attach-s")
		pid := host.Status().Pid
		before := cpuSeconds(b, pid)
		scan := seconds(func() { host.Shim("sync") })
		scanCPU := cpuSeconds(b, pid) - before
		b.ReportMetric(scan/seconds(func() { host.Git("status", "--porcelain") }), "sync/git-status")

		time.Sleep(5 * time.Second)
		before = cpuSeconds(b, pid)
		time.Sleep(watch)
		// The process rests 400 times as long as a scan took, and at most ten minutes.
		share := (cpuSeconds(b, pid)-before)/watch.Seconds() + scanCPU/min(400*scan, 600)
		b.ReportMetric(100*share, "idle-%core")
		b.ReportMetric(megabytes(b, pid, "VmRSS"), "idle-MB")
		b.ReportMetric(megabytes(b, pid, "VmHWM"), "peak-MB")
	}
}
