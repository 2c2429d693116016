package console

import (
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
)

func newPaneOutlets(c *Console) map[int]*outlet {
	outlets := map[int]*outlet{}
	for rank, sink := range c.config.Panes {
		outlets[rank] = &outlet{console: c, name: fmt.Sprint("the pane of rank ", rank), sink: sink, holdsSources: true, merger: merger{isPane: true}}
	}
	return outlets
}

// paneOf returns nil for a rank that has none.
func (c *Console) paneOf(proc msg.Proc) *outlet {
	if proc.Group > 0 {
		return nil
	}
	return c.panes[proc.Rank]
}

// SayInPane is Say for a rank's pane.
func (c *Console) SayInPane(rank int, text string) {
	c.panes[rank].interject([]byte("\r" + c.config.Command + ": " + Printable(text) + "\r\n"))
}

// NamePane sets the title of a rank's pane.
func (c *Console) NamePane(rank int, title string) {
	out := c.panes[rank]
	out.merger.ready = append(out.merger.ready, "\x1b]2;"+Printable(title)+"\x1b\\"...)
	out.flush()
}

// SinkOver returns a Sink that writes off the loop.
func SinkOver(l loop.Loop, to io.Writer) Sink { return &systemSink{loop: l, writer: plainWriter{to}} }

type plainWriter struct{ io.Writer }

func (w plainWriter) write(batch []byte, progress *atomic.Int64) error {
	const pieceSize = 4 << 10 // It is small, so that a slow reader is seen to get on.
	for piece := range slices.Chunk(batch, pieceSize) {
		if _, err := w.Write(piece); err != nil {
			return err
		}
		progress.Add(1)
	}
	return nil
}
