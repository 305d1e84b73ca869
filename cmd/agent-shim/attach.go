//go:build linux || darwin

package main

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/anchorage-edit/anchorage/internal/api"
	"github.com/anchorage-edit/anchorage/internal/daemon"
	"github.com/anchorage-edit/anchorage/internal/hostapi"
	"github.com/anchorage-edit/anchorage/internal/report"
)

func attachCommand() *cobra.Command {
	var workspace string
	command := &cobra.Command{
		Use:   "attach [DIR]",
		Short: "Join a directory to a workspace, and keep it in step",
		Long: "Join a directory to a workspace, and keep it in step in the background.\n\n" +
			"The first checkout fills the workspace, and an empty directory is filled from it.\nA directory's own changes are merged, never overwritten.",
		Example: "  agent-shim attach\n  agent-shim attach --workspace shop ~/shop",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			state, err := daemon.Attach(command.Context(), append(args, "")[0], workspace)
			if err != nil {
				return err
			}
			status, err := syncShowingProgress(command.Context(), state.Connect(), &hostapi.SyncRequest{})
			if err != nil {
				return err
			}
			fmt.Printf("Attached %s to the workspace %s: %s.\n", status.Root, status.Workspace, report.Count(int(status.Files), "file"))
			return printTrouble(status)
		},
	}
	command.Flags().StringVar(&workspace, "workspace", "", "the workspace's name (default: from the repository and branch, or the directory's name)")
	return command
}

func detachCommand() *cobra.Command {
	return &cobra.Command{
		Use: "detach [DIR]", Short: "Stop syncing, and leave the files as they are", Example: "  agent-shim detach", Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			state, config, err := daemon.Find(append(args, ".")[0])
			if err != nil {
				return err
			}
			kept, err := state.Detach(command.Context())
			if err != nil {
				return err
			}
			if fmt.Printf("Detached %s.\n", config.Root); kept != "" {
				fmt.Printf("Its unresolved conflicts are in %s.\n", kept)
			}
			return nil
		},
	}
}

func syncShowingProgress(ctx context.Context, client *daemon.Client, request *hostapi.SyncRequest) (*hostapi.StatusResponse, error) {
	watching, stop := context.WithCancel(ctx)
	var drawing sync.WaitGroup
	defer drawing.Wait()
	defer stop()
	if term.IsTerminal(int(os.Stderr.Fd())) {
		drawing.Go(func() { drawProgress(watching, client) })
	}
	return client.Sync(ctx, request)
}

func drawProgress(ctx context.Context, client *daemon.Client) {
	bar := progressbar.NewOptions(1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetWidth(30))
	defer bar.Clear() //nolint:errcheck // A terminal that has gone needs no clearing.
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(80 * time.Millisecond):
		}
		if status, err := client.Status(ctx, &api.Empty{}); err == nil && status.Done < status.Total {
			bar.Describe(status.Phase + " files")
			bar.ChangeMax64(status.Total)
			_ = bar.Set64(status.Done) // It is only a picture.
		}
	}
}
