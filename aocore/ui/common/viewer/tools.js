// The viewer's tools: a ruler, drawing and moving. This file is appended to viewer.js.
const HINTS = {
  Box: "Drag from corner to corner",
  Polygon: "Click each corner, then the first one again",
  Ring: "Click the centre, then the inner edge, then the outer edge",
  Move: "Drag a region that was drawn",
  Ruler: "Drag from one point to the other",
};
const SKETCH = { color: "#fff", weight: 2, dashArray: "4 4", fill: false, interactive: false };
const NEAR_SCREEN_PX = 8;

const distance = ([x1, y1], [x2, y2]) => Math.hypot(x2 - x1, y2 - y1);
const boxCorners = ([x1, y1], [x2, y2]) => [[x1, y1], [x2, y1], [x2, y2], [x1, y2]];

// A point is inside if a ray from it crosses the edges an odd number of times.
function isInside([x, y], rings) {
  const crosses = ([x1, y1], [x2, y2]) =>
    y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1);
  const crossings = rings.flatMap((ring) => ring.filter((end, n) => n && crosses(ring[n - 1], end)));
  return crossings.length % 2 === 1;
}

class Tools {
  constructor(viewer) {
    this.viewer = viewer;
    this.bar = element("div", viewer.row, { className: "tools" });
    this.hint = element("div", viewer.row, { className: "hint" });
    this.sketch = L.layerGroup();
    this.points = [];
    viewer.root.addEventListener("keydown", (event) => {
      if (!this.tool || !["Escape", "Enter"].includes(event.key)) return;
      event.stopPropagation();
      if (event.key === "Enter" && this.tool === "Polygon") this.finishPolygon();
      else this.choose(null);
    });
  }

  attach(pane) {
    const at = (event) => pixel(pane.map.mouseEventToLatLng(event));
    pane.box.addEventListener("pointerdown", (event) => {
      const isOnImage = event.button === 0 && !event.target.closest(".leaflet-control");
      this.tookLastPress = Boolean(this.tool) && isOnImage;
      if (!this.tookLastPress) return;
      pane.box.setPointerCapture(event.pointerId);
      this.pane = pane;
      this.press(at(event));
    });
    pane.box.addEventListener("pointermove", (event) => {
      if (this.points.length) this.preview(at(event));
    });
    pane.box.addEventListener("pointerup", (event) => {
      if (this.points.length && this.tookLastPress) this.release(at(event));
    });
  }

  update() {
    const { canDraw, canMove, panes } = this.viewer.data;
    const hasMovable = canMove && panes.some((pane) => pane.outlines.some(({ id }) => id));
    const hasScale = panes[0].umPerPx || panes[0].pxPerDeg;
    const offered = { Box: canDraw, Polygon: canDraw, Ring: canDraw, Move: hasMovable, Ruler: hasScale };
    if (this.tool && !offered[this.tool]) return this.choose(null);
    this.bar.replaceChildren();
    for (const name of Object.keys(HINTS).filter((name) => offered[name])) {
      const isChosen = name === this.tool;
      const onclick = () => this.choose(isChosen ? null : name);
      element("button", this.bar, { textContent: name, onclick, ariaPressed: isChosen });
    }
    this.hint.textContent = this.tool ? `${HINTS[this.tool]}. Esc cancels.` : "";
    for (const { map } of this.viewer.panes) this.tool ? map.dragging.disable() : map.dragging.enable();
  }

  choose(tool) {
    Object.assign(this, { tool, points: [] });
    this.sketch.clearLayers();
    this.update();
    if (tool) this.viewer.panes[0].box.focus({ preventScroll: true });
  }

  isNear(first, second) {
    return distance(first, second) * 2 ** this.pane.map.getZoom() < NEAR_SCREEN_PX;
  }

  press(at) {
    const { tool, points, pane } = this;
    if (tool === "Move") {
      // A ring's hole belongs to it only if no other region is there.
      const movable = pane.data.outlines.filter(({ id }) => id);
      this.dragged =
        movable.findLast(({ polygons }) => isInside(at, polygons.flat())) ??
        movable.findLast(({ polygons }) => polygons.some(([edge]) => isInside(at, [edge])));
      this.points = this.dragged ? [at] : [];
    } else if (tool === "Polygon") {
      const closes = points.length && [points[0], points.at(-1)].some((p) => this.isNear(p, at));
      if (closes) return this.finishPolygon();
      points.push(at);
    } else if (tool === "Ring") {
      // A click beside the fovea's marker means the fovea.
      const marked = pane.data.markers.map(({ x, y }) => [x, y]).find((p) => this.isNear(p, at));
      points.push(points.length ? at : (marked ?? at));
      if (points.length === 3) {
        const radii = points.slice(1).map((p) => (this.isNear(points[0], p) ? 0 : distance(points[0], p)));
        return this.finish({ drawn: { points, radii } });
      }
    } else if (!points.length) {
      points.push(at);
    }
    if (this.points.length) this.preview(at);
  }

  // A release where the press was leaves the box or the ruler open, so two clicks work as well.
  release(at) {
    const [start] = this.points;
    if (this.tool === "Move") {
      const [x, y] = [at[0] - start[0], at[1] - start[1]];
      if (x || y) this.finish({ moved: { id: this.dragged.id, x, y } });
      else this.choose("Move");
    } else if (this.tool === "Box" && !this.isNear(start, at)) {
      this.finish({ drawn: { points: boxCorners(start, at) } });
    } else if (this.tool === "Ruler" && !this.isNear(start, at)) {
      this.preview(at);
      this.points = [];
    }
  }

  finishPolygon() {
    if (this.points.length >= 3) this.finish({ drawn: { points: this.points } });
  }

  finish(event) {
    this.choose(null);
    this.viewer.report(event);
  }

  preview(at) {
    const { tool, points, sketch, pane } = this;
    const [start] = points;
    const line = (corners) => L.polyline(corners.map((p) => point(...p)), SKETCH);
    sketch.remove().clearLayers().addTo(pane.map);
    if (tool === "Move") {
      outlineLayer(this.dragged.polygons, SKETCH, [at[0] - start[0], at[1] - start[1]]).addTo(sketch);
    } else if (tool === "Ring") {
      for (const edge of [...points.slice(1), at]) {
        L.circle(point(...start), { ...SKETCH, radius: distance(start, edge) }).addTo(sketch);
      }
    } else {
      line(tool === "Box" ? [...boxCorners(start, at), start] : [...points, at]).addTo(sketch);
    }
    const size = {
      Ruler: () => this.describeLength(distance(start, at)),
      Ring: () => `radius ${this.describeLength(distance(start, at))}`,
      Box: () => [0, 1].map((n) => this.describeLength(Math.abs(at[n] - start[n]))).join(" by "),
    }[tool];
    if (size) caption(point(...at), size(), -4, "length").addTo(sketch);
  }

  describeLength(lengthPx) {
    const { umPerPx, pxPerDeg } = this.pane.data;
    const degrees = pxPerDeg ? `${(lengthPx / pxPerDeg).toFixed(2)}°` : "";
    if (!umPerPx) return degrees;
    const um = lengthPx * umPerPx;
    const text = um >= 1000 ? `${(um / 1000).toFixed(2)} mm` : `${um.toFixed(um < 100 ? 1 : 0)} µm`;
    return degrees ? `${text} (${degrees})` : text;
  }
}
