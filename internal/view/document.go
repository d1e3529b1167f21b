// Package view is the one model of what people read, and its three renderers: the
// terminal, Markdown and HTML. It knows nothing of what a document is about.
//
// Every text in a document is plain, and may come from a file: the renderers make it safe.
package view

import (
	"yali-bench/internal/base/lists"
	"yali-bench/internal/base/mark"
	"yali-bench/internal/view/chart"
)

// A Document is a command's answer to people, from top to bottom.
type Document []Block

// A Block is a part of a document. Its HTML is the template in page.html that has its type's name.
type Block interface {
	terminal(*Terminal)
	markdown(*markdown)
}

// A Title says what a document is about. Only the page has the aside.
type Title struct{ Text, Aside string }

// A Verdict says whether something passed, and why.
type Verdict struct {
	Passed   bool
	Outcome  string // the first line, such as "Gate passed: …"
	Problems []Item // the worst first
	Facts    []string
	Unjudged []string
	Notes    []string
	Rule     string // what it was held to
	// Rows has all that was judged. The page has Failures in its place, which must fit its first screen.
	Rows, Failures Table
}

func (v Verdict) remarks() Document {
	return Document{Notes{mark.Unjudged, v.Unjudged}, Notes{mark.Note, v.Notes}}
}

// Facts are lists of named facts, which the page sets side by side.
type Facts []List

// A List is a card on the page, which alone shows its title.
type List struct {
	Title  string
	Colons bool // follow the names, as in sentences; the page gives a long list of those a scroll bar
	Items  []Item
}

// An Item is a fact or a problem. One with no text is left out.
type Item struct {
	Name, Text string
	Failed     bool   // the page shows such a fact first, in red
	Command    string // repeats a problem, and is never wrapped
	Code       bool   // the page sets such a fact as an identifier, on one line
	Aside      string // for the page
	Links      []Link // likewise
}

// A Link leads to the line or the section with that ID.
type Link struct{ ID, Text string }

// Text is paragraphs, and the footnotes of the tables above.
type Text struct {
	Paragraphs []string
	Footnotes  []Item // named by their letters
}

// Notes are remarks of one kind, such as "Warning".
type Notes struct {
	Kind  string
	Texts []string
}

// A Section is blocks under a heading. The page folds it, and opens it with its tiles and charts.
type Section struct {
	Title, ID string
	Badge     string // in red beside the title
	Folded    bool
	Tiles     []Tile
	Charts    []chart.Figure
	Blocks    Document
}

// A Tile is a headline figure.
type Tile struct{ Name, Value, Unit, Note string }

// A Detail builds blocks for which only the page has room. The other formats never call it.
type Detail func() Document

// mostItems bounds a list in Markdown and on the page.
const mostItems = 1000

// said returns the items that have a text.
func said(items []Item) []Item {
	return lists.Where(items, func(item Item) bool { return item.Text != "" })
}

// withdrawn takes the place of a pass that no longer holds.
const withdrawn = "a later run has not finished, and what follows is older"
