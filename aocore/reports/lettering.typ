// Each text on a transparent page of its own size. One point is one pixel.
#let content = json(bytes(sys.inputs.content))
#set page(width: auto, height: auto, margin: 1pt, fill: none)
#set text(
  font: content.fonts,
  size: content.size * 1pt,
  fill: rgb(content.colour),
  top-edge: 0.95em,
  bottom-edge: -0.25em,
)
#content.texts.map(line => box(line)).join(pagebreak())
