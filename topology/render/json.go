package render

import (
	"io"

	"github.com/warren/warren/internal/terminal"
	"github.com/warren/warren/topology"
)

// JSON writes the estate as it is, for scripts.
func JSON(w io.Writer, e *topology.Estate) error { return writeJSON(w, e) }

func writeJSON(w io.Writer, value any) error { return terminal.JSONEncoder(w, "").Encode(value) }
