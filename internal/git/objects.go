package git

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"github.com/anchorage-edit/anchorage/internal/tree"
)

// Blob is a path's entry in a commit or the index. The zero value is no entry.
type Blob struct {
	// id is raw, to halve what a large index costs.
	id   string
	Mode tree.Mode
}

func blobOf(mode, id string) Blob {
	raw, _ := hex.DecodeString(id) // Git wrote it.
	switch mode {
	case "100644", "100664":
		return Blob{string(raw), tree.Regular}
	case "100755":
		return Blob{string(raw), tree.Executable}
	case "120000":
		return Blob{string(raw), tree.Symlink}
	}
	return Blob{}
}

// Exists reports whether there is an entry.
func (b Blob) Exists() bool { return b.Mode != tree.Absent }

// BlobOf returns the entry that content in git's form would have.
func (r *Repo) BlobOf(content []byte, mode tree.Mode) Blob {
	if mode == tree.Absent {
		return Blob{}
	}
	sum := sha1.New()
	if r.sha256 {
		sum = sha256.New()
	}
	fmt.Fprintf(sum, "blob %d\x00", len(content))
	sum.Write(content)
	return Blob{string(sum.Sum(nil)), mode}
}

// Index is what git tracks.
type Index struct {
	Blobs map[string]Blob
	// Sparse paths are tracked but left off the disk on purpose.
	Sparse     map[string]bool
	Submodules map[string]bool
	Unmerged   bool
}

// Index reads the index.
func (r *Repo) Index(ctx context.Context) (Index, error) {
	index := Index{Blobs: map[string]Blob{}, Sparse: map[string]bool{}, Submodules: map[string]bool{}}
	if !r.Exists() {
		return index, nil
	}
	out, err := r.run(ctx, "ls-files", "-z", "-t", "--stage")
	for _, entry := range splitZ(out) {
		about, path, _ := strings.Cut(entry, "\t")
		fields, path := strings.Fields(about), strings.Clone(path) // status, mode, id, stage
		switch {
		case len(fields) < 4:
		case fields[3] != "0":
			index.Unmerged = true
		case fields[1] == "160000":
			index.Submodules[path] = true
		default:
			if index.Blobs[path] = blobOf(fields[1], fields[2]); fields[0] == "S" {
				index.Sparse[path] = true
			}
		}
	}
	return index, err
}

// Tree returns the files of a commit. The empty name has none.
func (r *Repo) Tree(ctx context.Context, commit string) (map[string]Blob, error) {
	blobs := map[string]Blob{}
	if commit == "" {
		return blobs, nil
	}
	out, err := r.run(ctx, "ls-tree", "-r", "-z", commit)
	for _, entry := range splitZ(out) {
		about, path, _ := strings.Cut(entry, "\t")
		if fields := strings.Fields(about); len(fields) == 3 && fields[1] == "blob" {
			blobs[strings.Clone(path)] = blobOf(fields[0], fields[2])
		}
	}
	return blobs, err
}

// Difference is a path that two commits disagree on. A submodule has no blob.
type Difference struct {
	Path     string
	Old, New Blob
}

// Diff compares two commits. The empty name stands for no files.
func (r *Repo) Diff(ctx context.Context, from, to string) (differences []Difference, err error) {
	if from == "" {
		if from, err = r.line(ctx, command{args: []string{"hash-object", "-t", "tree", "--stdin"}}); err != nil {
			return nil, err
		}
	}
	out, err := r.run(ctx, "diff-tree", "-r", "-z", "--no-renames", "--relative", from, to)
	for fields := splitZ(out); len(fields) >= 2; fields = fields[2:] {
		if about := strings.Fields(strings.TrimPrefix(fields[0], ":")); len(about) == 5 {
			differences = append(differences, Difference{fields[1], blobOf(about[0], about[2]), blobOf(about[1], about[3])})
		}
	}
	return differences, err
}

// Read visits the content of each of blobs, in order. One that is too large for
// a workspace, or that a partial clone lacks, is left out.
func (r *Repo) Read(ctx context.Context, blobs []Blob, visit func(Blob, []byte) error) error {
	if len(blobs) == 0 {
		return nil
	}
	var ids bytes.Buffer
	for _, blob := range blobs {
		fmt.Fprintf(&ids, "%x\n", blob.id)
	}
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		_, err := r.exec(ctx, command{args: []string{"cat-file", "--batch"}, stdin: &ids, stdout: writer})
		writer.CloseWithError(err)
	}()
	out := bufio.NewReader(reader)
	for _, blob := range blobs {
		header, err := out.ReadString('\n')
		if err != nil {
			return err
		}
		var id string
		var size int
		if _, err := fmt.Sscanf(header, "%s blob %d", &id, &size); err != nil {
			continue
		}
		if size > tree.MaxFileBytes {
			if _, err := out.Discard(size + 1); err != nil {
				return err
			}
			continue
		}
		content := make([]byte, size+1)
		if _, err := io.ReadFull(out, content); err != nil {
			return err
		}
		if err := visit(blob, content[:size]); err != nil {
			return err
		}
	}
	return nil
}
