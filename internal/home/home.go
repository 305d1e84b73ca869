// Package home finds a host's state, and the coordinator that its programs talk to.
package home

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/anchorage-edit/anchorage/internal/api"
	"github.com/anchorage-edit/anchorage/internal/fault"
)

// Format is the version of every JSON file in a host's state.
const Format = 1

// Dir returns the directory of the host's state.
func Dir() (string, error) {
	if dir := os.Getenv("ANCHORAGE_HOME"); dir != "" {
		return filepath.Abs(dir)
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "anchorage"), nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("set ANCHORAGE_HOME: %w", err)
	}
	return filepath.Join(user, ".local", "state", "anchorage"), nil
}

// Connection is how to reach a coordinator.
type Connection struct {
	URL    string `json:"url"`
	Token  string `json:"token"`
	CAFile string `json:"ca_file,omitempty"`
}

// FromEnvironment returns the connection that the variables give, with
// fallback's values for those that are not set.
func FromEnvironment(fallback Connection) Connection {
	c := Connection{
		URL:   cmp.Or(os.Getenv("ANCHORAGE_URL"), fallback.URL, api.DefaultURL),
		Token: strings.TrimSpace(os.Getenv("ANCHORAGE_TOKEN")), CAFile: fallback.CAFile,
	}
	if file := os.Getenv("ANCHORAGE_CA_FILE"); file != "" {
		c.CAFile, _ = filepath.Abs(file) // A bad path is reported when it is read.
	}
	// A token goes only to the coordinator it was remembered for.
	if c.Token == "" && sameAddress(c.URL, fallback.URL) {
		c.Token = fallback.Token
	}
	return c
}

func sameAddress(a, b string) bool {
	plain := func(url string) string {
		return strings.TrimRight(strings.Replace(url, "//localhost", "//127.0.0.1", 1), "/")
	}
	return plain(a) == plain(b)
}

// Client returns a client of the coordinator.
func (c Connection) Client() (*api.Client, error) { return api.NewClient(c.URL, c.Token, c.CAFile) }

// Unreachable words the failure of a call that no coordinator answered, with what may mend it.
func (c Connection) Unreachable(err error) *fault.Error {
	if distrust, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.New(fault.Unavailable, "The certificate at %s is not trusted. For a private CA, set ANCHORAGE_CA_FILE. (%v)", c.URL, distrust.Err)
	}
	return fault.New(fault.Unavailable, "No coordinator answers at %s. Start one with 'coordinator serve', or set ANCHORAGE_URL. (%v)", c.URL, err)
}

func localFile() (string, error) {
	dir, err := Dir()
	return filepath.Join(dir, "local-coordinator.json"), err
}

// Local returns the address and agent token that this user's own coordinator
// left, or the zero Connection.
func Local() (c Connection, err error) {
	file, err := localFile()
	if err == nil {
		err = Load(file, &c)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return Connection{}, nil
	}
	return c, err
}

// SetLocal leaves a connection for Local.
func SetLocal(c Connection) error {
	file, err := localFile()
	if err != nil {
		return err
	}
	return Save(file, c)
}

type versioned struct {
	Format int             `json:"format"`
	Value  json.RawMessage `json:"value"`
}

// Load reads a file that Save wrote. It refuses a format it does not know.
func Load(file string, into any) error {
	raw, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var stored versioned
	if err := json.Unmarshal(raw, &stored); err != nil {
		return fmt.Errorf("%s is damaged: %w", file, err)
	}
	if stored.Format != Format {
		return fmt.Errorf("%s has format %d and this program knows only format %d: upgrade it", file, stored.Format, Format)
	}
	return json.Unmarshal(stored.Value, into)
}

// Save writes value as JSON that only this user can read.
func Save(file string, value any) error {
	raw, err := json.Marshal(value)
	if err == nil {
		raw, err = json.MarshalIndent(versioned{Format, raw}, "", "  ")
	}
	if err != nil {
		return err
	}
	return WriteFile(file, append(raw, '\n'))
}

// WriteFile replaces a private file, durably and all at once.
func WriteFile(file string, content []byte) error {
	dir := filepath.Dir(file)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, ".writing-")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(content)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp.Name(), file); err != nil {
		return err
	}
	parent, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}
