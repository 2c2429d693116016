package nodemap

import (
	"fmt"
	"strconv"
	"strings"
)

// maxSize keeps a size that came from a peer from exhausting memory.
const maxSize = 1 << 24

// Parse reads the value of PMI_process_mapping for a job of size ranks, at most 16,777,216.
//
//	mapping = "(vector" { "," item } ")"
//	item    = block | "[" block { "," block } "]x" times
//	block   = "(" first-node "," node-count "," ranks-per-node ")" | node
//
// Blocks hand out ranks in order, and a bare node takes one. Places beyond size stay empty. If ranks are left over,
// the places are handed out again, from the first block that starts at node 0. As in MPICH, repeats do not nest.
//
// The cost is in proportion to size plus the length of text, whatever numbers it holds.
func Parse(text string, size int) (Map, error) {
	if size < 0 || size > maxSize {
		return Map{}, fmt.Errorf("node map: size %d is not between 0 and %d", size, maxSize)
	}
	p := parser{text: text, size: size, wrapStart: -1}
	p.mapping()
	if p.err != nil {
		return Map{}, p.err
	}
	if len(p.nodes) < size {
		if p.wrapStart < 0 {
			return Map{}, fmt.Errorf("node map: places %d of %d ranks, and has no block at node 0 to go on from", len(p.nodes), size)
		}
		p.repeat(p.wrapStart, size)
	}
	return New(p.nodes), nil
}

// A parser places ranks as it reads. After its first error it reads and places no more.
type parser struct {
	text      string
	at        int
	size      int
	nodes     []int // the node of each rank that has been placed so far
	wrapStart int   // the rank at which wrapping around resumes, or -1
	err       error
}

func (p *parser) mapping() {
	p.expect("(")
	p.expect("vector")
	for p.accept(",") {
		p.item()
	}
	p.expect(")")
	p.skipSpace()
	if p.at < len(p.text) {
		p.fail("the end")
	}
}

func (p *parser) item() {
	if !p.accept("[") {
		p.block()
		return
	}
	start := len(p.nodes)
	p.block()
	for p.accept(",") {
		p.block()
	}
	p.expect("]x")
	p.repeat(start, p.number(1)-1)
}

func (p *parser) block() {
	if !p.accept("(") {
		p.place(block{p.number(0), 1, 1})
		return
	}
	var b block
	b.firstNode = p.number(0)
	p.expect(",")
	b.nodeCount = p.number(1)
	p.expect(",")
	b.ranksPerNode = p.number(1)
	p.expect(")")
	p.place(b)
}

func (p *parser) place(b block) {
	if p.err != nil {
		return
	}
	if b.firstNode == 0 && p.wrapStart < 0 {
		p.wrapStart = len(p.nodes)
	}
	for i := 0; i < b.nodeCount && len(p.nodes) < p.size; i++ {
		for range min(b.ranksPerNode, p.size-len(p.nodes)) {
			p.nodes = append(p.nodes, b.firstNode+i) // An overflow is harmless: the labels still differ.
		}
	}
}

// repeat places further ranks like those from start on, up to times times over.
func (p *parser) repeat(start, times int) {
	round := p.nodes[start:]
	for ; times > 0 && len(p.nodes) < p.size; times-- {
		p.nodes = append(p.nodes, round[:min(len(round), p.size-len(p.nodes))]...)
	}
}

// number reads a decimal number that is least or more. After an error it returns 0.
func (p *parser) number(least int) int {
	p.skipSpace()
	rest := p.text[p.at:]
	digits := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
	n, err := strconv.Atoi(digits)
	switch {
	case digits == "":
		p.fail("a number")
	case err != nil:
		p.fail("a smaller number")
	case len(digits) > 1 && digits[0] == '0': // MPICH would read it as octal.
		p.fail("a number without a leading zero")
	case n < least:
		p.fail("a number above 0")
	}
	if p.err != nil {
		return 0
	}
	p.at += len(digits)
	return n
}

func (p *parser) accept(token string) bool {
	p.skipSpace()
	if p.err != nil || !strings.HasPrefix(p.text[p.at:], token) {
		return false
	}
	p.at += len(token)
	return true
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.fail(strconv.Quote(token))
	}
}

func (p *parser) skipSpace() {
	p.at = len(p.text) - len(strings.TrimLeft(p.text[p.at:], " \t"))
}

func (p *parser) fail(wanted string) {
	if p.err == nil {
		p.err = fmt.Errorf("node map: want %s at byte %d, found %.20q", wanted, p.at, p.text[p.at:])
	}
}
