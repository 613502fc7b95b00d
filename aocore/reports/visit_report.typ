// A visit's report. All its words and numbers come from visit_report.py; this lays them out.
#let report = json(bytes(sys.inputs.content))
#let colours = report.colours.pairs().map(((name, code)) => (name, rgb(code))).to-dict()
#let muted(body) = text(fill: colours.muted, body)
#let small(body) = text(size: 6.8pt, fill: colours.muted, body)
#let on-dark(body, size: 6.5pt) = box(
  fill: black.transparentize(35%),
  inset: (x: 1.5pt, y: 1.2pt),
  radius: 1pt,
  text(size: size, fill: white, body),
)

#set document(title: report.title)
#set text(font: report.fonts, size: 8.5pt, fill: colours.ink)
#set par(leading: 0.5em, spacing: 0.9em)
#set page(
  paper: "a4",
  margin: (x: 13mm, top: 11mm, bottom: 14mm),
  footer: context small(grid(
    columns: (1fr, auto),
    column-gutter: 4mm,
    report.footer,
    counter(page).display((number, count) => [Page #number of #count], both: true),
  )),
)
#show heading: set text(size: 9pt)
#show heading: set block(above: 3.4mm, below: 1.7mm)

// Places something by its middle, at shares of its container's width and height.
#let put(at, body, anchor: horizon) = place(
  top + left,
  dx: at.at(0) * 100% - 20mm,
  dy: at.at(1) * 100% - if anchor == bottom { 8mm } else { 4mm },
  box(width: 40mm, height: 8mm, align(center + anchor, body)),
)

#let swatch(colour) = box(width: 6pt, height: 6pt, fill: rgb(colour))

#let share-bar(shares, height) = box(width: 100%, height: height, grid(
  columns: shares.map(part => part.share * 100%),
  rows: height,
  ..shares.map(part => grid.cell(fill: rgb(part.colour), none)),
))

#let scale-bar(bar, width) = place(bottom + left, dx: 1.5mm, dy: -1.5mm, stack(
  spacing: 1pt,
  on-dark(bar.text),
  rect(width: bar.share * width, height: 1.6pt, fill: white),
))

#let montage(picture, room) = layout(size => {
  let margin = if picture.sides == () { 0mm } else { 4mm }
  let width = calc.min(size.width - 2 * margin, (room - 2 * margin) * picture.aspect)
  let height = width / picture.aspect
  block(width: 100%, height: room, fill: colours.ink, clip: true, {
    place(center + horizon, box(width: width, height: height, {
      image(bytes(picture.svg), width: 100%, height: 100%, fit: "stretch", alt: "The montage")
      if picture.fovea != none { put(picture.fovea, text(size: 13pt, fill: colours.fovea)[+]) }
      for label in picture.labels { put(label.at, on-dark(label.text), anchor: bottom) }
    }))
    for side in picture.sides {
      let (x, y) = side.towards
      let where = (left, center, right).at(int(x) + 1) + (top, horizon, bottom).at(int(y) + 1)
      let name = text(size: 6.5pt, fill: white, side.text)
      place(where, pad(1.2mm, rotate(x * 90deg, name, reflow: true)))
    }
    scale-bar(picture.bar, width)
  })
})

#let close-up(picture) = layout(size => {
  box(width: size.width, height: size.width, fill: colours.ink, {
    image(bytes(picture.svg), width: 100%, alt: picture.caption)
    place(top + left, dx: 1mm, dy: 1mm, on-dark(size: 8pt, strong(picture.letter)))
    scale-bar(picture.bar, size.width)
  })
  block(above: 1mm, text(size: 6.8pt, picture.caption))
})

#let trend(chart) = block(breakable: false, {
  text(size: 7.3pt)[#strong(chart.title) #muted(chart.unit)]
  block(above: 2.4mm, below: 4.8mm, inset: (left: 9mm, right: 6mm), box(
    width: 100%,
    height: 12mm,
    {
      let at(x, y) = (x * 100%, (1 - y) * 100%)
      let ink = rgb(chart.colour)
      for tick in chart.ticks {
        place(line(start: at(0, tick.y), end: at(1, tick.y), stroke: 0.4pt + colours.rule))
        place(dx: -10mm, dy: (1 - tick.y) * 100% - 2.2pt, box(
          width: 8.8mm,
          align(right, text(size: 6pt, muted(tick.text))),
        ))
      }
      for date in chart.dates { put((date.x, 1.2), text(size: 6pt, muted(date.text))) }
      for (a, b) in chart.points.windows(2) {
        place(line(start: at(a.x, a.y), end: at(b.x, b.y), stroke: 0.7pt + ink))
      }
      for point in chart.points {
        place(line(start: at(point.x, point.low), end: at(point.x, point.high), stroke: 0.7pt + ink))
        put((point.x, 1 - point.y), circle(radius: 1.5pt, fill: ink))
      }
    },
  ))
  text(size: 6.8pt, chart.rate)
})

#let region-table(headings, rows) = {
  set text(size: 6.8pt)
  let cell(value) = if type(value) == array { share-bar(value, 4.5pt) } else if type(value) == str {
    value
  } else if "bold" in value { strong(value.bold) } else { muted(value.muted) }
  table(
    columns: (1fr, ..headings.slice(1, -1).map(_ => auto), 11mm),
    align: (x, _) => horizon + if x in (0, headings.len() - 1) { left } else { right },
    inset: (x: 2pt, y: 1.3pt),
    stroke: (_, y) => (bottom: if y == 0 { 0.5pt + colours.muted } else { 0.3pt + colours.rule }),
    table.header(..headings.map(muted)),
    ..rows.map(row => row.map(cell)).flatten(),
  )
}

#let findings = [
  #grid(
    columns: (1fr, auto),
    column-gutter: 4mm,
    align: (left + bottom, right + bottom),
    text(size: 15pt, strong(report.title)),
    if report.simulated { text(fill: colours.warning, strong[SIMULATED DATA]) } else {
      muted[Adaptive-optics cone imaging]
    },
  )
  #if report.patient != "" { block(above: 2.4mm, text(size: 11pt, report.patient)) }
  #if report.facts != "" { block(above: 2.2mm, muted(report.facts)) }
  #block(above: 2.2mm, below: 3mm, line(length: 100%, stroke: 0.6pt))

  #grid(
    columns: (88mm, 1fr),
    column-gutter: 6mm,
    {
      text(size: 11.5pt, strong(report.headline))
      if report.shares != () {
        block(above: 2.4mm, below: 2mm, share-bar(report.shares, 3.5mm))
        let entries = report.shares.map(part => box[#swatch(part.colour) #part.text])
        block(below: 2.6mm, text(size: 6.4pt, entries.join(h(1fr))))
      }
      for sentence in report.notes { par(sentence) }
    },
    {
      text(size: 11.5pt, strong[What changed])
      block(above: 2.4mm, for sentence in report.changes { par(sentence) })
      if report.not_compared != "" { par(small(report.not_compared)) }
    },
  )
]

#let pictures(room) = {
  block(above: 3.5mm, below: 1.4mm, grid(
    columns: (1fr, 66mm),
    column-gutter: 3mm,
    montage(report.montage, room),
    grid(columns: (1fr, 1fr), gutter: 2mm, ..report.close_ups.map(close-up)),
  ))
  small({
    for entry in report.key {
      let pen = (paint: rgb(entry.colour), thickness: 1.2pt, dash: entry.dash)
      box(fill: colours.ink, inset: (x: 1pt, y: 2.6pt), line(length: 11pt, stroke: pen))
      [ #entry.text #h(2mm)]
    }
    report.fovea
  })
}

#let details = [
  #if report.trends != () {
    heading[Over the visits]
    grid(columns: (1fr,) * 4, column-gutter: 3mm, ..report.trends.map(trend))
  }

  #if report.tables != () {
    heading[Regions that were imaged]
    for tables in report.tables.chunks(2) {
      grid(
        columns: (1fr, 1fr),
        column-gutter: 5mm,
        ..tables.map(rows => region-table(report.headings, rows)),
      )
    }
    block(above: 1.6mm, small(report.table_key))
  }

  #if report.comment != () {
    heading(report.comment_heading)
    for paragraph in report.comment { par(paragraph) }
  }

  #block(breakable: false, above: 3.4mm, grid(
    columns: (1fr, 58mm),
    column-gutter: 5mm,
    {
      heading[Limits of this report]
      set text(size: 6.8pt)
      for sentence in report.limits { par(sentence) }
    },
    rect(width: 100%, stroke: 0.6pt + colours.muted, inset: 2.5mm, {
      text(size: 7.5pt, if report.is_signed { report.sign_off } else { strong(report.sign_off) })
      block(above: 9mm, below: 1mm, line(length: 100%, stroke: 0.4pt + colours.muted))
      small[Signature and date]
    }),
  ))
]

#findings
#if report.montage != none {
  // The montage grows into what the rest leaves of one page, as far as its shape can use that.
  layout(page => {
    let spare = page.height - measure(width: page.width, findings + details).height - 20mm
    pictures(calc.max(74mm, calc.min(spare, 107mm / report.montage.aspect + 8mm, 120mm)))
  })
}
#details
