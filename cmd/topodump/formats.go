package main

import (
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/topology"
	"github.com/warren/warren/topology/render"
)

type renderer func(io.Writer, *topology.Estate, renderOptions) error

type renderOptions struct {
	render.TextOptions
	vhost func() (string, error)
}

// formats has one line for each value of the dump's --format.
var formats = map[string]renderer{
	"text":        func(w io.Writer, e *topology.Estate, o renderOptions) error { return render.Text(w, e, o.TextOptions) },
	"definitions": plain(render.Definitions),
	"permissions": permissions,
	"json":        plain(render.JSON),
	"html":        plain(render.HTML),
	"mermaid":     plain(render.Mermaid),
	"dot":         plain(render.DOT),
	"asyncapi":    plain(render.AsyncAPI),
}

func permissions(w io.Writer, e *topology.Estate, o renderOptions) error {
	vhost, err := o.vhost()
	if err != nil {
		return err
	}
	return render.Permissions(w, e, vhost)
}

func plain(write func(io.Writer, *topology.Estate) error) renderer {
	return func(w io.Writer, e *topology.Estate, _ renderOptions) error { return write(w, e) }
}

func formatNames() string { return strings.Join(slices.Sorted(maps.Keys(formats)), ", ") }
