package events

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/anchorage-edit/anchorage/internal/audit"
	"github.com/anchorage-edit/anchorage/ledger"
)

const subjectRoot = "anchorage."

// Bounds that keep a message well under NATS's 1 MiB, even if JSON escapes every byte.
const (
	maxPathsBytes = 32 << 10
	maxUndoes     = 1000
)

// Subject returns the subject of a workspace's entries of one kind; "*" gives
// them all. In the name, each byte other than an ASCII letter, a digit, "-" or
// "_" is written as "~" and two hex digits.
func Subject(workspace, kind string) string { return subjectRoot + token(workspace) + "." + kind }

func token(name string) string {
	var out strings.Builder
	for _, c := range []byte(name) {
		if c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '-' || c == '_' {
			out.WriteByte(c)
		} else {
			fmt.Fprintf(&out, "~%02X", c)
		}
	}
	return out.String()
}

// cloudEvent is the JSON format of CloudEvents 1.0.
type cloudEvent struct {
	SpecVersion string       `json:"specversion"`
	ID          string       `json:"id"`
	Source      string       `json:"source"`
	Type        string       `json:"type"`
	Time        time.Time    `json:"time"`
	ContentType string       `json:"datacontenttype"`
	Data        audit.Record `json:"data"`
}

func message(w *ledger.Workspace, entry *ledger.Entry) (*nats.Msg, error) {
	record := audit.RecordOf(entry)
	record.CutPaths(maxPathsBytes)
	record.Undoes = record.Undoes[:min(len(record.Undoes), maxUndoes)]
	body, err := json.Marshal(cloudEvent{
		SpecVersion: "1.0", ID: record.Hash, Source: "/anchorage/" + token(w.Name()), Type: subjectRoot + entry.Kind,
		Time: record.Time, ContentType: "application/json", Data: record,
	})
	return &nats.Msg{Subject: Subject(w.Name(), entry.Kind), Data: body, Header: nats.Header{
		"Content-Type":  {"application/cloudevents+json"},
		workspaceHeader: {w.ID()},
		seqHeader:       {strconv.FormatUint(entry.Seq, 10)},
		hashHeader:      {record.Hash},
	}}, err
}
