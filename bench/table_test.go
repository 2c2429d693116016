package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// resultsFolder gets a file for each table, and the plot.
const resultsFolder = "../build/bench"

// A table is a heading and rows.
type table [][]string

func (t *table) add(cells ...any) {
	var row []string
	for _, cell := range cells {
		row = append(row, fmt.Sprint(cell))
	}
	*t = append(*t, row)
}

// print writes the table in Markdown, to stdout and to a file.
func (t table) print(b *testing.B, name string) {
	var text strings.Builder
	for i, row := range t {
		text.WriteString("| " + strings.Join(row, " | ") + " |\n")
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	fmt.Printf("\n%s\n", &text)
	check(b, os.WriteFile(resultFile(b, name+".md"), []byte(text.String()), 0o644))
}

func resultFile(b *testing.B, name string) string {
	check(b, os.MkdirAll(resultsFolder, 0o755))
	return filepath.Join(resultsFolder, name)
}

func ratio[T time.Duration | int64](a, b T) float64 { return float64(a) / float64(b) }

// threeDigits rounds a number that is not far above 1,000.
func threeDigits(n float64) string {
	switch {
	case n >= 99.95 || n == 0:
		return fmt.Sprintf("%.0f", n)
	case n >= 9.995:
		return fmt.Sprintf("%.1f", n)
	default:
		return fmt.Sprintf("%.2f", n)
	}
}

func duration(d time.Duration) string {
	if d > 0 && d < time.Millisecond {
		return threeDigits(d.Seconds()*1e6) + " µs"
	}
	if d < time.Second {
		return threeDigits(d.Seconds()*1000) + " ms"
	}
	return threeDigits(d.Seconds()) + " s"
}

func size(bytes int64) string {
	units := []string{"kB", "MB", "GB"}
	n := float64(bytes) / 1000
	for ; n >= 1000 && len(units) > 1; n /= 1000 {
		units = units[1:]
	}
	return threeDigits(n) + " " + units[0]
}
