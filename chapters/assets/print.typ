// Exercises are set as theorems, which would centre them and put them in italics.
#show figure.where(kind: "exercise"): it => {
  set align(left)
  show emph: words => words.body
  it
}
#show figure.caption: set align(left)
#show figure.caption: set text(size: 0.92em)
// A reference to an appendix would end in the full stop of its heading's number.
#show ref: it => {
  show regex("\\.$"): none
  it
}
#show table: set par(justify: false)
#show table: set text(hyphenate: false)
#show terms: it => for item in it.children { block(spacing: 0.9em)[*#item.term* #item.description] }
// Highlighted code is set in a block with this inset. Justified, it would lose its indentation.
#show block.where(inset: 8pt): set par(justify: false)
#show block.where(inset: 8pt): code => {
  show raw: set text(size: 0.88em)  // so that few lines wrap
  code
}
#show <refs>: set par(first-line-indent: 0em, hanging-indent: 1.5em, spacing: 0.9em)
#show <refs>: set block(spacing: 0.9em)
// A part's title page lists its chapters, and not their sections.
#state("outline-small-depth-state").update(1)
