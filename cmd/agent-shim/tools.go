//go:build linux || darwin

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/otel/attribute"
	"golang.org/x/term"

	"github.com/anchorage-edit/anchorage/internal/cli"
	"github.com/anchorage-edit/anchorage/internal/fault"
	"github.com/anchorage-edit/anchorage/internal/hostapi"
	"github.com/anchorage-edit/anchorage/internal/report"
	"github.com/anchorage-edit/anchorage/internal/sandbox"
	"github.com/anchorage-edit/anchorage/internal/telemetry"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

// fields is a tool's arguments as they are being put together.
type fields map[string]any

// toolCommand is a tool as a shell command. Each of its flags is the field of the same name.
type toolCommand struct {
	tool, use, short, example string
	args                      cobra.PositionalArgs
	// positional names the field of each argument. "paths" takes them all.
	positional     []string
	numbers, texts [][2]string
	// finish checks the fields together, and adds what comes on standard input.
	finish func(context.Context, fields) error
}

func toolCommands() (commands []*cobra.Command) {
	for _, t := range []toolCommand{
		{
			tool: sandbox.Read, use: "read PATH", short: "Print a file's lines with their anchors", example: "read pay.go --offset 100 --limit 40",
			args: cobra.ExactArgs(1), positional: []string{"path"}, numbers: [][2]string{{"offset", "the first line, from 1"}, {"limit", "the most lines"}},
		},
		{
			tool: sandbox.Grep, use: "grep PATTERN [PATH]", short: "Print the lines that match an RE2 pattern, with their anchors", example: "grep 'func Total' --glob '*.go'",
			args: cobra.RangeArgs(1, 2), positional: []string{"pattern", "path"},
			numbers: [][2]string{{"context", "lines around each match"}, {"limit", "the most matches"}}, texts: [][2]string{{"glob", "only files that match"}},
		},
		{
			tool: sandbox.Edit, use: "edit [PATH] [--from A [--to B]]", short: "Apply a batch given as JSON on standard input, or one replacement",
			example: "edit pay.go --from 12KqZd <<< '\tsum := 1'\n  agent-shim edit <<< '{\"path\": \"pay.go\", \"edits\": [{\"op\": \"delete\", \"from\": \"12KqZd\"}]}'",
			args:    cobra.MaximumNArgs(1), positional: []string{"path"}, finish: finishEdit,
			texts: [][2]string{{"from", "replace this anchor's line with standard input"}, {"to", "and every line down to this anchor's"}},
		},
		{
			tool: sandbox.Write, use: "write [PATH]", short: "Create or replace a file with standard input; without PATH, that is the tool's JSON", example: "write notes.md < draft.md",
			args: cobra.MaximumNArgs(1), positional: []string{"path"}, texts: [][2]string{{"base", "the tag of the content to replace"}}, finish: finishWrite,
		},
		{
			tool: sandbox.Undo, use: "undo [PATH]", short: "Undo this session's newest change to a file", example: "undo pay.go",
			args: cobra.MaximumNArgs(1), positional: []string{"path"}, numbers: [][2]string{{"entry", "undo this entry in place of the newest"}},
			finish: needsOneOf("path", "entry", "name a PATH, or an --entry"),
		},
		{
			tool: sandbox.Claim, use: "claim PATH...", short: "Keep other sessions from changing files or directories", example: "claim pay/ --note 'renaming Total'",
			args: cobra.MinimumNArgs(1), positional: []string{"paths"},
			numbers: [][2]string{{"ttl-seconds", "how long it lasts without an edit (default 300)"}}, texts: [][2]string{{"note", "what you are doing"}},
		},
		{tool: sandbox.Release, use: "release [PATH...]", short: "Release this session's claims", example: "release pay/", positional: []string{"paths"}},
		{
			tool: sandbox.Changes, use: "changes [PATH]", short: "List who changed what", example: "changes pay.go --since 40",
			args: cobra.MaximumNArgs(1), positional: []string{"path"}, numbers: [][2]string{{"since", "list the entries after this one"}},
		},
		{
			tool: sandbox.Revert, use: "revert SESSION | --entry N", short: "Undo an entry, or all the work of a session and its descendants", example: "revert --entry 42",
			args: cobra.MaximumNArgs(1), positional: []string{"session"}, numbers: [][2]string{{"entry", "the entry to undo"}},
			finish: needsOneOf("session", "entry", "name a SESSION, or an --entry"),
		},
	} {
		commands = append(commands, t.command())
	}
	return commands
}

func (t toolCommand) command() *cobra.Command {
	var caller callerFlags
	command := &cobra.Command{Use: t.use, Short: t.short, Example: "  agent-shim " + t.example, Args: t.args}
	if sandbox.TraitsOf(t.tool).Escalates {
		t.texts = append(t.texts, [2]string{"sandbox-permissions", sandbox.PermissionsHelp}, [2]string{"justification", sandbox.JustificationHelp})
	}
	flags := map[string]any{}
	for _, flag := range t.numbers {
		flags[flag[0]] = command.Flags().Uint64(flag[0], 0, flag[1])
	}
	for _, flag := range t.texts {
		flags[flag[0]] = command.Flags().String(flag[0], "", flag[1])
	}
	caller.registerForTools(command)
	command.RunE = inCheckout(func(command *cobra.Command, h *here, args []string) error {
		given := fields{}
		for name, value := range flags {
			if command.Flags().Changed(name) {
				given[strings.ReplaceAll(name, "-", "_")] = value
			}
		}
		return t.run(command, h, &caller, given, args)
	})
	return command
}

func (t toolCommand) run(command *cobra.Command, h *here, caller *callerFlags, given fields, args []string) error {
	call, err := caller.inShell(h)
	if err != nil {
		return err
	}
	for i, arg := range args {
		if !utf8.ValidString(arg) {
			return cli.Usage("%s is not UTF-8", tree.Show(arg))
		}
		if t.positional[0] == "paths" {
			given["paths"] = args
		} else {
			given[t.positional[i]] = arg
		}
	}
	if t.finish != nil {
		if err := t.finish(command.Context(), given); fault.From(err) != nil {
			fmt.Println(report.Plain(fault.From(err), true))
			return cli.ErrReported
		} else if err != nil {
			return err
		}
	}
	var arguments bytes.Buffer
	if err := cli.JSONLine(&arguments, given); err != nil {
		return err
	}
	defer telemetry.Setup(command.Context(), "anchorage-shim")()
	ctx, span := telemetry.Start(command.Context(), "anchorage.tool", attribute.String("anchorage.tool", t.tool), attribute.String("anchorage.session", call.Session))
	defer span.End()
	result := h.Run(ctx, &hostapi.ToolRequest{Call: call, Tool: t.tool, Arguments: arguments.Bytes(), Dir: h.dir})
	telemetry.Refused(span, result.Code)
	if term.IsTerminal(int(os.Stdout.Fd())) {
		result.Text = cli.Inert(result.Text)
	}
	if fmt.Println(result.Text); result.Code != "" {
		return cli.ErrReported
	}
	return nil
}
