package git

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/anchorage-edit/anchorage/internal/tree"
)

// File is content for a path that is not on the disk. Its Mode is Absent to remove it.
type File struct {
	Path    string
	Mode    tree.Mode
	Content []byte
}

var modeNames = map[tree.Mode]string{tree.Absent: "0", tree.Regular: "100644", tree.Executable: "100755", tree.Symlink: "120000"}

// WriteTree returns the tree of parent with paths as they are on the disk, and
// with offDisk. The user's index is left alone.
func (r *Repo) WriteTree(ctx context.Context, parent string, paths []string, offDisk []File, dir string) (string, error) {
	env, _, remove, err := r.scratchIndex(dir)
	if err != nil {
		return "", err
	}
	defer remove()
	var entries bytes.Buffer
	for _, file := range offDisk {
		id := parent // Any id will do for a removal.
		if file.Mode != tree.Absent {
			if id, err = r.line(ctx, command{args: []string{"hash-object", "-w", "--stdin", "--no-filters"}, stdin: bytes.NewReader(file.Content)}); err != nil {
				return "", err
			}
		}
		fmt.Fprintf(&entries, "%s %s\t%s\x00", modeNames[file.Mode], id, file.Path)
	}
	for _, step := range []command{
		{args: []string{"read-tree", "--reset", "-i", parent}},
		{args: []string{"update-index", "--add", "--remove", "--replace", "-z", "--stdin"}, stdin: joinZ("", paths)},
		{args: []string{"update-index", "--add", "--replace", "-z", "--index-info"}, stdin: &entries},
	} {
		step.env = env
		if _, err := r.exec(ctx, step); err != nil {
			return "", err
		}
	}
	return r.line(ctx, command{args: []string{"write-tree"}, env: env})
}

// CommitTree makes a commit, with one trailer for each session, and moves no ref.
func (r *Repo) CommitTree(ctx context.Context, treeID, parent, message string, sessions, env []string) (string, error) {
	args := []string{"interpret-trailers", "--no-divider", "--if-exists=addIfDifferent"}
	for _, session := range sessions {
		args = append(args, "--trailer=Anchorage-Session: "+tree.Show(session))
	}
	full, err := r.exec(ctx, command{args: args, stdin: strings.NewReader(strings.TrimSpace(message) + "\n")})
	if err != nil {
		return "", err
	}
	return r.line(ctx, command{args: []string{"commit-tree", treeID, "-p", parent}, stdin: bytes.NewReader(full), env: env})
}
