"use strict";
// Looking up one feature. Its neighbours take one pass over the shapes, so none are stored.

const NEIGHBOURS = 10;
const SUGGESTIONS = 8;
const MISSING = -32768;

/** A function from a row to its z-scores, in thousandths. */
function unpack({ times, values }) {
  const bytes = atob(values);
  const packed = new Int16Array(bytes.length / 2);
  for (let at = 0; at < packed.length; at++) packed[at] = bytes.charCodeAt(2 * at) | (bytes.charCodeAt(2 * at + 1) << 8);
  return (row) => packed.subarray(row * times.length, (row + 1) * times.length);
}

function correlation(a, b) {
  let [n, sumA, sumB, aa, bb, ab] = [0, 0, 0, 0, 0, 0];
  for (let at = 0; at < a.length; at++) {
    if (a[at] === MISSING || b[at] === MISSING) continue;
    n++;
    sumA += a[at];
    sumB += b[at];
    aa += a[at] * a[at];
    bb += b[at] * b[at];
    ab += a[at] * b[at];
  }
  return (n * ab - sumA * sumB) / Math.sqrt((n * aa - sumA * sumA) * (n * bb - sumB * sumB));
}

const pointsOf = (times, packed) => times.map((time, at) => [time, packed[at] / 1000]).filter((_, at) => packed[at] !== MISSING);

/** Draws series of { points, colour, name?, width?, radius? }. */
function chart(series, timeLabel) {
  const draw = (tag, attributes, ...children) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children);
    return made;
  };
  const text = (x, y, words, anchor, more) => draw("text", { x, y, dy: "0.35em", "text-anchor": anchor, ...more }, words);
  const axis = (which, from, to) => {
    const values = series.flatMap(({ points }) => points.map((point) => point[which]));
    const [low, high] = [Math.min, Math.max].map((pick, end) => values.reduce((a, b) => pick(a, b), which ? 2 * end - 1 : values[0]));
    const span = high - low || 1;
    const step = [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(span / 7))).find((step) => span / step <= 7);
    const ticks = Array.from({ length: 8 }, (_, at) => (Math.ceil(low / step) + at) * step).filter((tick) => tick <= high);
    return [(value) => from + ((value - low) / span) * (to - from), ticks];
  };
  const [[x, xTicks], [y, yTicks]] = [axis(0, 58, 505), axis(1, 245, 35)];
  const named = series.filter(({ name }) => name).reverse();
  return draw("svg", { viewBox: "0 0 520 295", role: "img", "aria-label": "The feature's profile" },
    ...yTicks.flatMap((tick) => [draw("path", { d: `M48 ${y(tick)}H515`, stroke: "#eee" }), text(42, y(tick), formatted(tick), "end")]),
    ...xTicks.flatMap((tick) => [draw("path", { d: `M${x(tick)} 253v4`, stroke: "#222" }), text(x(tick), 266, formatted(tick), "middle")]),
    draw("path", { d: "M48 28V253H515", stroke: "#222", fill: "none" }),
    text(282, 286, timeLabel, "middle"),
    text(-140, 8, "Level (z-score)", "middle", { transform: "rotate(-90)" }),
    ...named.flatMap(({ name, colour }, at) => [
      draw("rect", { x: 48 + 150 * at, y: 6, width: 14, height: 8, fill: colour }), text(67 + 150 * at, 10, name, "start")]),
    ...series.flatMap(({ points, colour, width, radius }) => radius
      ? points.map(([time, z]) => draw("circle", { cx: x(time), cy: y(z), r: radius, fill: colour }))
      : draw("polyline", { points: points.map(([time, z]) => `${x(time)},${y(z)}`).join(" "), stroke: colour, "stroke-width": width, fill: "none" })));
}

/** Wires the search box, and returns a function that shows a feature by its id and layer. */
function startSearch(search) {
  const [box, matches, view] = ["search", "matches", "feature"].map((id) => document.getElementById(id));
  const features = search.layers.flatMap((layer) => {
    const means = unpack(layer.means);
    return layer.ids.map((id, row) => ({ id, layer, row, means, words: `${id}|${layer.symbols[row] ?? ""}`.toLowerCase() }));
  });
  const shapeAt = search.shapes ? unpack(search.shapes) : (shape) => features[0].means(search.shaped[shape]);
  search.shaped.forEach((feature, shape) => (features[feature].shape = shape));
  const { columns } = data.tables.find((table) => table.name === search.table);
  const column = (name) => columns.find((column) => column.name === name);
  const isLayered = search.layers.length > 1;
  const label = ({ id, layer }) => (isLayered ? `${id} (${layer.name})` : id);
  const link = (feature) => element("button", { className: "link", title: label(feature), onclick: () => show(feature) }, label(feature));

  function rowsOf({ id, layer }) {
    const [ids, rows] = [column("id").text, []];
    for (let row = ids.indexOf(id); row >= 0; row = ids.indexOf(id, row + 1)) rows.push(row);
    return rows.filter((row) => !isLayered || column("layer").text[row] === layer.name);
  }

  function nearest(own) {
    const [shape, best] = [shapeAt(own), []];
    search.shaped.forEach((feature, other) => {
      const r = correlation(shape, shapeAt(other));
      if (other === own || !(r > (best[NEIGHBOURS - 1]?.r ?? -2))) return;
      best.push({ feature: features[feature], r });
      best.sort((a, b) => b.r - a.r).splice(NEIGHBOURS);
    });
    return best;
  }

  function neighbourTable(neighbours) {
    const line = (tag, first, ...rest) => element("tr", {}, element(tag, {}, first), ...rest.map((cell) => element(tag, { className: "number" }, cell)));
    const clusters = (row) => search.clusterings.map((name) => formatted(cellsOf(column(name))[row] ?? null));
    return element("div", { className: "scroll" }, element("table", {},
      element("thead", {}, line("th", "Nearest neighbours", "r", ...search.clusterings)),
      element("tbody", {}, ...neighbours.map(({ feature, r }) => line("td", link(feature), r.toFixed(3), ...clusters(rowsOf(feature)[0]))))));
  }

  function show(feature) {
    const isCompared = feature.shape !== undefined;
    const neighbours = isCompared ? nearest(feature.shape) : [];
    const curve = ({ shape }) => pointsOf((search.shapes ?? feature.layer.means).times, shapeAt(shape));
    const measured = pointsOf(feature.layer.means.times, feature.means(feature.row));
    const series = neighbours.map(({ feature }, at) => ({ points: curve(feature), colour: "#c4c9ce", width: 1, name: at ? "" : "Neighbours" }));
    series.push({ points: isCompared ? curve(feature) : measured, colour: "#0072b2", width: measured.length > 100 ? 1 : 2, name: isCompared && search.shape_name });
    series.push({ points: measured, colour: "#222", radius: measured.length > 100 ? 1.2 : 3, name: search.shapes ? "Measured mean" : "Measured" });
    const facts = (row) => element("dl", {}, ...columns
      .filter((column) => column.name !== "id" && !isMissing(cellsOf(column)[row]))
      .map((column) => element("div", {}, element("dt", {}, column.name), element("dd", {}, formatted(cellsOf(column)[row])))));
    view.replaceChildren(
      element("h3", {}, label(feature)),
      element("div", { className: "beside" },
        measured.length ? chart(series, search.time_label) : "It has no measurements.",
        isCompared ? neighbourTable(neighbours) : element("p", { className: "note scroll" }, "It was not clustered, so it has no neighbours.")),
      ...rowsOf(feature).slice(0, NEIGHBOURS).map(facts));
  }

  // The whole id comes first, then a whole part of it, then its start, then any stretch.
  box.oninput = () => {
    const wanted = box.value.trim().toLowerCase();
    if (!wanted) return matches.replaceChildren();
    const ranks = [[], [], [], []];
    for (const feature of features.filter(({ words }) => words.includes(wanted))) {
      const tests = [feature.id.toLowerCase() === wanted, feature.words.split(/[|;_# ]/).includes(wanted), feature.words.startsWith(wanted), true];
      ranks[tests.indexOf(true)].push(feature);
    }
    const found = ranks.flat();
    const more = found.length > SUGGESTIONS ? `and ${found.length - SUGGESTIONS} more` : "";
    matches.replaceChildren(...found.slice(0, SUGGESTIONS).map(link), found.length ? more : "No feature has that name.");
    if (found.length) show(found[0]);
    else view.replaceChildren();
  };
  show(features[search.example]);

  return (id, layer) => {
    box.value = id;
    box.oninput();
    const exact = features.find((feature) => feature.id === id && (!isLayered || feature.layer.name === layer));
    if (exact) show(exact);
    document.getElementById("lookup").scrollIntoView();
  };
}

const lookUp = data.search && startSearch(data.search);
