//go:build linux || darwin

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anchorage-edit/anchorage/internal/hostapi"
	"github.com/anchorage-edit/anchorage/internal/report"
)

func commitCommand() *cobra.Command {
	request := &hostapi.CommitRequest{}
	var caller callerFlags
	command := &cobra.Command{
		Use: "commit -m MESSAGE", Short: "Make one git commit of the workspace, which every checkout follows",
		Example: `  agent-shim commit -m "Add refunds"`, Args: cobra.NoArgs,
		RunE: inCheckout(func(command *cobra.Command, h *here, _ []string) (err error) {
			if request.Call, err = caller.inShell(h); err != nil {
				return err
			}
			request.Environment = slices.DeleteFunc(os.Environ(), func(setting string) bool {
				return !strings.HasPrefix(setting, "GIT_AUTHOR_") && !strings.HasPrefix(setting, "GIT_COMMITTER_")
			})
			made, err := h.Commit(command.Context(), request)
			switch {
			case err != nil:
				return err
			case made.Commit == "":
				fmt.Println("Nothing to commit.")
			default:
				fmt.Printf("Committed %s as %.12s.\n", report.Count(int(made.Files), "file"), made.Commit)
			}
			return nil
		}),
	}
	command.Flags().StringVarP(&request.Message, "message", "m", "", "the commit's message")
	cobra.CheckErr(command.MarkFlagRequired("message"))
	caller.register(command)
	return command
}
