package localfile

import (
	"crypto/rand"
	"errors"
	"path/filepath"
	"strings"

	"github.com/anchorage-edit/anchorage/internal/disk"
	"github.com/anchorage-edit/anchorage/internal/fault"
	"github.com/anchorage-edit/anchorage/internal/hashline"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

// ErrChanged means that the file was not what a change was planned for, and is as it was.
var ErrChanged = errors.New("the file changed meanwhile")

// fromTop opens the file system's root. Going down from there without following
// symlinks keeps a path what it was when the sandbox judged it.
func fromTop(path string) (top *disk.Root, relative string, err error) {
	top, err = disk.Open("/")
	return top, strings.TrimPrefix(path, "/"), err
}

// Observe returns the change that brings the store up to what the disk has. Its
// Before and After are equal if there is none.
func (s *Store) Observe(path string) (hashline.Change, error) {
	top, relative, err := fromTop(path)
	if err != nil {
		return hashline.Change{}, err
	}
	defer top.Close()
	head := s.Head(path).Version
	content, stat, err := top.Read(relative)
	switch {
	case errors.Is(err, disk.ErrTooLarge):
		return hashline.Change{}, fault.New(fault.TooLarge, "%s is over %d MiB.", tree.Show(path), tree.MaxFileBytes>>20)
	case err != nil:
		return hashline.Change{}, fault.New(fault.Forbidden, "%s cannot be read: %v.", tree.Show(path), err)
	case stat.Dir:
		return hashline.Change{}, fault.New(fault.BadRequest, "%s is a directory. Name a file in it.", tree.Show(path))
	case stat.Missing():
		return hashline.Change{Path: path, Before: head, Whole: true}, nil
	case stat.Mode == tree.Absent:
		return hashline.Change{}, fault.New(fault.NotText, "%s is a device, a pipe or a socket.", tree.Show(path))
	case tree.VersionOf(content, stat.Mode) == head:
		return hashline.Change{Path: path, Before: head, After: head}, nil
	}
	var was []byte
	if head.Exists() {
		if was, err = s.Content(head.Digest); err != nil {
			return hashline.Change{}, err
		}
	}
	return hashline.Rewritten(path, head, was, content, stat.Mode), nil
}

// Write makes a change on the disk, by exchange, so that a save which slips in is put back and not lost.
func (s *Store) Write(change hashline.Change) (err error) {
	if change.Content == nil && change.After.Exists() {
		if change.Content, err = s.Content(change.After.Digest); err != nil {
			return err
		}
	}
	top, relative, err := fromTop(change.Path)
	if err != nil {
		return err
	}
	defer top.Close()
	dir, err := top.Dir(filepath.Dir(relative))
	if err != nil {
		return fault.New(fault.Forbidden, "%s cannot be written: %v.", tree.Show(change.Path), err)
	}
	defer dir.Close()
	if err = swap(dir, filepath.Base(relative), change); err != nil && !errors.Is(err, ErrChanged) {
		return fault.New(fault.Forbidden, "%s cannot be written: %v.", tree.Show(change.Path), err)
	}
	return err
}

func swap(dir *disk.Root, name string, change hashline.Change) error {
	aside := tree.SwapDir + "-" + rand.Text()[:8]
	holds := func(version tree.Version) bool {
		content, stat, err := dir.Read(aside)
		return err == nil && stat.Mode != tree.Absent && tree.VersionOf(content, stat.Mode) == version
	}
	// What is left aside goes only if the store has it.
	defer func() {
		if holds(change.Before) || holds(change.After) {
			_ = dir.Remove(aside) // At worst it stays beside the file.
		}
	}()
	forward, back := dir.Displace, dir.Create
	if change.After.Exists() {
		replaces, _ := dir.Stat(name) // Without it, the file gets default permissions.
		if _, err := dir.Stage(aside, change.Content, change.After.Mode, replaces); err != nil {
			return err
		}
		if err := dir.Flush([]string{aside}); err != nil {
			return err
		}
		if forward, back = dir.Exchange, dir.Exchange; !change.Before.Exists() {
			forward = dir.Create
		}
	}
	switch swapped, err := forward(dir, aside, name); {
	case err != nil:
		return err
	case !swapped:
		return ErrChanged
	case change.Before.Exists() && !holds(change.Before):
		_, err := back(dir, aside, name)
		return errors.Join(ErrChanged, err)
	}
	_ = dir.Flush([]string{"."}) // The change is made, so the caller must not hear otherwise.
	return nil
}
