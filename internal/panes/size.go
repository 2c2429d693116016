package panes

// A Size is that of a pane or a window, in characters.
type Size struct{ Rows, Columns int }

var (
	// smallestPane is the least in which a debugger can be used at all.
	smallestPane = Size{Rows: 4, Columns: 20}
	// unseenSize is that of a window that no terminal shows yet.
	unseenSize = Size{Rows: 60, Columns: 200}
)

// room returns how many panes a window has room for in tmux's layout "tiled", whose grid grows by a row and by a column in turn.
// The cells are equal, with borders between them. Those of the top row lose a line to their titles.
func (window Size) room() int {
	rows, columns := (window.Rows+1)/(smallestPane.Rows+2), (window.Columns+1)/(smallestPane.Columns+1)
	return min(rows, columns+1) * min(columns, rows)
}
