package topology

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"
)

const maxFileSize = 64 << 20

var errTooLarge = errors.New("larger than 64 MiB, the limit for one file")

// Loader gathers manifests and RabbitMQ definitions exports. The zero value is ready to use.
// It reads files of up to 64 MiB. Every error starts with the name of the file at fault.
type Loader struct {
	// Vhost picks one virtual host from an export that has several.
	Vhost string

	inventory Inventory
	// export and origins name where the broker's entities and each service's manifest came from.
	export  string
	origins map[string]origin
}

type origin struct {
	file  string
	index int
}

// Inventory returns all that was read.
func (l *Loader) Inventory() Inventory { return l.inventory }

// Read reads a manifest, several in a row or in an array, or a definitions export. The name is for errors.
func (l *Loader) Read(name string, r io.Reader) error {
	in, err := readAll(r, l.Vhost)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return l.add(name, in)
}

// ReadFolder reads every file in fsys whose name ends in "topology.json", and fails if there is none. Like the
// go command it passes over hidden, vendor and testdata folders, and node_modules too. The name is for errors.
func (l *Loader) ReadFolder(name string, fsys fs.FS) error {
	var files []string
	err := fs.WalkDir(fsys, ".", func(file string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || file == ".":
			return err
		case d.IsDir() && (d.Name()[0] == '.' || d.Name() == "vendor" || d.Name() == "testdata" || d.Name() == "node_modules"):
			return fs.SkipDir
		case !d.IsDir() && !strings.HasPrefix(d.Name(), "._") && strings.HasSuffix(strings.ToLower(file), "topology.json"):
			files = append(files, file)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if len(files) == 0 {
		return fmt.Errorf("%s: no file in this folder is named *topology.json: name a manifest itself, or a folder that has some", name)
	}
	found, failures := make([]Inventory, len(files)), make([]error, len(files))
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range files {
		readers.Go(func() error {
			found[i], failures[i] = readFile(fsys, file, l.Vhost)
			return nil
		})
	}
	_ = readers.Wait() // failures has the errors, in an order that does not depend on timing
	for i, file := range files {
		if failures[i] != nil {
			return fmt.Errorf("%s: %w", path.Join(name, file), failures[i])
		}
		if err := l.add(path.Join(name, file), found[i]); err != nil {
			return err
		}
	}
	return nil
}

func readFile(fsys fs.FS, name, vhost string) (Inventory, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return Inventory{}, err
	}
	defer func() { _ = file.Close() }()
	return readAll(file, vhost)
}

func readAll(r io.Reader, vhost string) (Inventory, error) {
	var data bytes.Buffer
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil {
			if info.Size() > maxFileSize {
				return Inventory{}, errTooLarge
			}
			data.Grow(int(info.Size()) + bytes.MinRead)
		}
	}
	if _, err := data.ReadFrom(io.LimitReader(r, maxFileSize+1)); err != nil {
		return Inventory{}, err
	}
	if data.Len() > maxFileSize {
		return Inventory{}, errTooLarge
	}
	return decode(data.Bytes(), vhost)
}

func (l *Loader) add(file string, in Inventory) error {
	if in.Broker != nil {
		if l.inventory.Broker != nil {
			return fmt.Errorf("%s: %s is a definitions export too: give one at a time", file, l.export)
		}
		l.inventory.Broker, l.export = in.Broker, file
	}
	if l.origins == nil {
		l.origins = map[string]origin{}
	}
	for _, m := range in.Manifests {
		first, seen := l.origins[m.Service]
		if !seen {
			l.origins[m.Service] = origin{file, len(l.inventory.Manifests)}
			l.inventory.Manifests = append(l.inventory.Manifests, m)
		} else if !sameManifest(m, l.inventory.Manifests[first.index]) {
			return fmt.Errorf("%s: service %q has another manifest in %s: keep one, or give the services different names", file, m.Service, first.file)
		}
	}
	return nil
}

func sameManifest(a, b Manifest) bool {
	first, errA := json.Marshal(a.Sorted())
	second, errB := json.Marshal(b.Sorted())
	return errA == nil && errB == nil && bytes.Equal(first, second)
}
