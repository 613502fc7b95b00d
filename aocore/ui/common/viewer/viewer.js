// Leaflet counts from a pixel's corner, and Python from its centre: hence the halves below.
const LEAFLET = `${location.origin}/viewer/leaflet`;
const L = await import(`${LEAFLET}/leaflet-src.esm.js`);
const PIXELS = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) });
const point = (x, y) => L.latLng(y + 0.5, x + 0.5);
const pixel = ({ lng, lat }) => [lng - 0.5, lat - 0.5];
const FLICKER_MS = 600;

// Streamlit builds a component anew when the page's layout shifts; the user's choices outlive that.
const memories = (window.aocoreViewers ??= new Map());

function element(tag, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// The text goes in an element, since Leaflet would take a string for HTML.
function caption(at, text, offsetY, className = "") {
  const content = Object.assign(document.createElement("span"), { textContent: text });
  return L.tooltip(at, { content, className, permanent: true, direction: "top", offset: [0, offsetY] });
}

function outlineLayer(polygons, style, [dx, dy] = [0, 0]) {
  const corners = polygons.map((rings) => rings.map((r) => r.map(([x, y]) => point(x + dx, y + dy))));
  return L.polygon(corners, { weight: 2, fill: false, interactive: false, ...style });
}

class Pane {
  constructor(viewer, index) {
    const [minZoom, maxZoom] = viewer.data.levels;
    this.viewer = viewer;
    this.box = element("div", viewer.row, { className: "pane" });
    this.title = element("div", this.box, { className: "title" });
    this.scale = element("div", this.box, { className: "scale" });
    this.map = L.map(this.box, {
      crs: PIXELS,
      minZoom,
      maxZoom,
      attributionControl: false,
      doubleClickZoom: false,
      fadeAnimation: false,
      zoomAnimation: false,
      trackResize: false,
      wheelPxPerZoomLevel: 120,
      zoomControl: index === 0,
    });
    this.tiles = new Map();
    this.markers = L.layerGroup().addTo(this.map);
    this.map.on("move", () => viewer.follow(this));
    this.map.on("click", ({ latlng }) => {
      if (viewer.tools.tookLastPress) return;
      const [x, y] = pixel(latlng);
      viewer.clicked = { x, y };
      viewer.report({ click: viewer.clicked });
    });
    viewer.tools.attach(this);
    // Leaflet's own focusing would scroll the page under the pointer, and so misplace the click.
    this.box.addEventListener("pointerdown", () => this.box.focus({ preventScroll: true }));
  }

  show(view) {
    const [centre, map] = [point(view.x, view.y), this.map];
    map.options.zoomSnap = 0; // A fitted view lies between levels; the user's steps land on them.
    map.setView(centre, view.zoom, { animate: false });
    map.options.zoomSnap = 1;
  }

  view() {
    const centre = this.map.getCenter();
    return { x: centre.lng - 0.5, y: centre.lat - 0.5, zoom: this.map.getZoom() };
  }

  draw(shown) {
    const { url, underlay, layers, markers, outlines, shape } = this.data;
    const [minZoom, maxZoom] = this.viewer.data.levels;
    const bounds = L.latLngBounds([0, 0], shape);
    const common = { bounds, minZoom, maxZoom, tileSize: this.viewer.data.tilePx, keepBuffer: 1 };
    const wanted = new Map([[url, { className: "picture", maxNativeZoom: 0, zIndex: 1 }]]);
    if (underlay) wanted.set(underlay, { className: "picture", maxNativeZoom: 0, zIndex: 0 });
    for (const layer of layers.filter(({ name }) => shown.has(name))) {
      wanted.set(layer.url, { zIndex: layer.isFill ? 2 : 3, minZoom: layer.lowestLevel });
    }
    for (const [address, tiles] of this.tiles) {
      if (!wanted.has(address)) this.tiles.delete(address), tiles.remove();
    }
    for (const [address, options] of wanted) {
      if (this.tiles.has(address)) continue;
      this.tiles.set(address, L.tileLayer(address, { ...common, ...options }).addTo(this.map));
    }
    this.blend(this.viewer.memory.opacity ?? 1);
    this.markers.clearLayers();
    for (const { polygons, label, colour, dashed } of outlines) {
      if (!polygons.length) continue;
      const outline = outlineLayer(polygons, { color: colour, dashArray: dashed ? "5 5" : null });
      this.markers.addLayer(outline);
      const box = outline.getBounds();
      if (label) this.markers.addLayer(caption([box.getSouth(), box.getCenter().lng], label, 4));
    }
    for (const { x, y, label, colour, size_px } of markers) {
      const style = { color: colour, weight: 2, fill: false, interactive: false, radius: 7 };
      const half = size_px / 2;
      const outline = size_px
        ? L.rectangle([point(x - half, y - half), point(x + half, y + half)], style)
        : L.circleMarker(point(x, y), style);
      this.markers.addLayer(outline);
      if (label) this.markers.addLayer(caption(point(x, y - half), label, size_px ? 4 : -2));
    }
  }

  blend(opacity) {
    const { url, underlay, title, underlayTitle } = this.data;
    this.tiles.get(url)?.setOpacity(underlay ? opacity : 1);
    this.title.textContent = underlay && opacity < 0.5 ? underlayTitle : title;
  }

  drawScale() {
    const zoom = this.map.getZoom();
    const { umPerPx, pxPerDeg } = this.data;
    this.scale.hidden = !umPerPx && !pxPerDeg;
    const perScreenPx = (umPerPx ?? 1 / (pxPerDeg ?? 1)) / 2 ** zoom;
    const most = 110 * perScreenPx;
    const decade = 10 ** Math.floor(Math.log10(most));
    const length = Number((decade * [5, 2, 1].find((step) => step * decade <= most)).toPrecision(1));
    const inMetres = length >= 1000 ? `${length / 1000} mm` : `${length} µm`;
    this.scale.textContent = umPerPx ? inMetres : `${length}°`;
    element("div", this.scale).style.width = `${length / perScreenPx}px`;
    this.box.classList.toggle("enlarged", zoom >= 0);
    this.box.dataset.zoom = zoom;
  }
}

class Viewer {
  constructor(parent, data) {
    this.data = data;
    if (!memories.has(data.key)) memories.set(data.key, {});
    this.memory = memories.get(data.key);
    this.root = element("div", parent, { className: "viewer" });
    const sheet = element("link", this.root, { rel: "stylesheet", href: `${LEAFLET}/leaflet.css` });
    this.styled = new Promise((resolve) => (sheet.onload = resolve));
    const bar = element("div", this.root, { className: "bar" });
    this.switches = element("div", bar, { className: "layers" });
    this.addBlending(bar);
    const actions = {
      Fit: () => this.moveTo(this.fitted()),
      "True pixels": () => this.moveTo({ ...(this.clicked ?? this.panes[0].view()), zoom: 0 }),
      "Full screen": () =>
        document.fullscreenElement ? document.exitFullscreen() : this.root.requestFullscreen(),
    };
    for (const [textContent, onclick] of Object.entries(actions)) {
      element("button", bar, { textContent, onclick });
    }
    const save = () => this.report({ figure: this.visiblePart() });
    this.saving = element("button", bar, { textContent: "Save as figure", onclick: save });
    this.legend = element("div", this.root, { className: "legend" });
    this.row = element("div", this.root, { className: "panes" });
    this.tools = new Tools(this);
    this.panes = [];
    this.resizes = new ResizeObserver(() => this.update(this.data));
    this.resizes.observe(this.row);
  }

  addBlending(bar) {
    this.blending = element("div", bar, { className: "blending" });
    const label = element("label", this.blending, { textContent: "Blend" });
    const slider = element("input", label, { type: "range", min: 0, max: 1, step: 0.05 });
    const flicker = element("button", this.blending, { textContent: "Flicker", ariaPressed: false });
    const setOpacity = (opacity) => {
      slider.value = this.memory.opacity = opacity;
      for (const pane of this.panes) pane.blend(opacity);
    };
    const setFlicker = (isOn) => {
      clearInterval(this.flickering);
      flicker.ariaPressed = this.memory.flickers = isOn;
      const swap = () => setOpacity(this.memory.opacity === 0 ? 1 : 0);
      if (isOn) this.flickering = setInterval(swap, FLICKER_MS);
    };
    slider.value = this.memory.opacity ?? 1;
    slider.oninput = () => (setFlicker(false), setOpacity(slider.valueAsNumber));
    flicker.onclick = () => (setFlicker(!this.memory.flickers), setOpacity(1));
    setFlicker(this.memory.flickers ?? false);
  }

  async update(data) {
    this.data = data;
    this.saving.hidden = !data.canSave;
    this.blending.hidden = !data.panes.some((pane) => pane.underlay);
    const added = data.grows ? "clamp(0px, 100vh - 768px, 400px)" : "0px";
    this.row.style.height = `calc(${data.height}px + ${added})`;
    await this.styled;
    if (data !== this.data || !this.row.clientWidth) return; // Outdated, or in a closed tab or fold.
    const { memory, panes } = this;
    this.moving = true;
    while (panes.length < data.panes.length) panes.push(new Pane(this, panes.length));
    for (const pane of panes.splice(data.panes.length)) pane.map.remove(), pane.box.remove();
    panes.forEach((pane, index) => {
      pane.data = data.panes[index];
      pane.map.invalidateSize({ pan: false });
    });
    const [shape, focus, show] = [data.panes[0].shape, data.focus, data.show].map(String);
    if (memory.shape !== shape || memory.view.isFitted) memory.view = this.fitted();
    if (!data.focus && memory.focus !== focus) memory.view = this.fitted();
    if (data.focus && memory.focus !== focus) {
      const [x, y, width] = data.focus;
      memory.view = { x, y, zoom: Math.floor(Math.log2(panes[0].box.clientWidth / width)) };
    }
    if (memory.show !== show) memory.shown = new Set(data.show);
    Object.assign(memory, { shape, focus, show });
    this.moveTo(memory.view);
    this.drawLayers();
    this.tools.update();
  }

  visiblePart() {
    const box = this.panes[0].map.getBounds();
    const [x, y] = [box.getWest(), box.getSouth()];
    const [width, height] = [box.getEast() - x, box.getNorth() - y];
    return { x, y, width, height, layers: [...this.memory.shown] };
  }

  fitted() {
    const { box, data } = this.panes[0];
    const [height, width] = data.shape;
    const zoom = Math.log2(Math.min(box.clientWidth / width, box.clientHeight / height));
    return { x: (width - 1) / 2, y: (height - 1) / 2, zoom, isFitted: true };
  }

  follow(leader) {
    if (this.moving) return;
    this.clicked = null;
    this.moveTo(leader.view(), leader);
  }

  moveTo(view, leader) {
    this.moving = true;
    this.memory.view = view;
    for (const pane of this.panes) {
      if (pane !== leader) pane.show(view);
      pane.drawScale();
    }
    this.moving = false;
    this.drawLegend();
  }

  layers() {
    const all = this.data.panes.flatMap((pane) => pane.layers);
    return [...new Map(all.map((layer) => [layer.name, layer])).values()];
  }

  drawLayers() {
    const { shown } = this.memory;
    this.switches.replaceChildren();
    for (const { name, isFill } of this.layers()) {
      const onclick = () => {
        if (!shown.delete(name)) {
          for (const other of this.layers()) if (isFill && other.isFill) shown.delete(other.name);
          shown.add(name);
        }
        this.drawLayers();
      };
      element("button", this.switches, { textContent: name, onclick, ariaPressed: shown.has(name) });
    }
    for (const pane of this.panes) pane.draw(shown);
    this.drawLegend();
  }

  drawLegend() {
    this.legend.replaceChildren();
    for (const layer of this.layers().filter(({ name }) => this.memory.shown.has(name))) {
      if (Math.round(this.memory.view.zoom) < layer.lowestLevel) {
        element("span", this.legend, { textContent: `Zoom in to see the ${layer.name} layer` });
        continue;
      }
      for (const [colour, label] of layer.legend) {
        const entry = element("span", this.legend);
        if (colour) element("i", entry).style.background = colour;
        entry.append(label);
      }
    }
  }

  remove() {
    this.resizes.disconnect();
    clearInterval(this.flickering);
    for (const pane of this.panes) pane.map.remove();
    this.root.remove();
  }
}

function render({ parentElement, data, setTriggerValue }) {
  const viewer = (parentElement.viewer ??= new Viewer(parentElement, data));
  viewer.report = (event) => setTriggerValue("event", event);
  viewer.update(data);
  return () => {
    viewer.remove();
    delete parentElement.viewer;
  };
}
