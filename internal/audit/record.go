// Package audit gives an entry the form in which people and outside programs see it.
package audit

import (
	"encoding/hex"
	"time"

	"github.com/anchorage-edit/anchorage/internal/schema"
)

// Record is an entry's audit fields. It never holds file content.
type Record struct {
	Seq       uint64    `json:"seq"`
	Time      time.Time `json:"time"`
	Kind      string    `json:"kind"`
	Principal string    `json:"principal"`
	Session   string    `json:"session"`
	Parent    string    `json:"parent"`
	Host      string    `json:"host"`
	Paths     []string  `json:"paths"`
	Code      string    `json:"code"`
	TraceID   string    `json:"trace_id"`
	Hash      string    `json:"hash"`

	// PathsOmitted counts the paths that were cut from a long list.
	PathsOmitted int      `json:"paths_omitted,omitempty"`
	Local        bool     `json:"local,omitempty"`
	Tool         string   `json:"tool,omitempty"`
	Detail       string   `json:"detail,omitempty"`
	Mode         string   `json:"mode,omitempty"`
	Approval     string   `json:"approval,omitempty"`
	Outcome      string   `json:"outcome,omitempty"`
	Undoes       []uint64 `json:"undoes,omitempty"`
	Commit       string   `json:"commit,omitempty"`
}

// RecordOf returns the audit fields of an entry.
func RecordOf(e *schema.Entry) Record {
	return Record{
		Seq: e.Seq, Time: time.Unix(0, e.Time).UTC(), Kind: e.Kind, Principal: e.Principal, Session: e.Session,
		Parent: e.Parent, Host: e.Host, Paths: e.AllPaths(), Code: e.Code, TraceID: hex.EncodeToString(e.TraceId),
		Hash: hex.EncodeToString(e.Hash), Local: e.Local, Tool: e.Tool, Detail: e.Detail, Mode: e.Mode,
		Approval: e.Approval, Outcome: e.Outcome, Undoes: e.Undoes, Commit: e.Git.GetCommit(),
	}
}

// CutPaths keeps the paths that fit in this many bytes.
func (r *Record) CutPaths(bytes int) {
	for i, path := range r.Paths {
		if bytes -= len(path); bytes < 0 {
			r.Paths, r.PathsOmitted = r.Paths[:i], r.PathsOmitted+len(r.Paths)-i
			return
		}
	}
}
