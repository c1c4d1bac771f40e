// Draws each panel of the page with Plotly, from what page.py wrote beside it.

const css = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const MARGIN = { l: 62, r: 14, t: 4, b: 42 };
const [MOST_MARKS, LABEL_ROWS, LABEL_PX] = [40, 4, 12];
const MOST_DOTS = 600; // in view; more would merge
const SYMBOLS = { dot: "circle", cross: "x", plus: "cross", bar: "line-ns-open" };
const SIZES = { dot: 6, cross: 9, plus: 11, bar: 13 };
const OPTIONS = { displayModeBar: false, doubleClick: false, showTips: false, responsive: true };

const panels = [];
const hidden = new Set(); // names in legends
const windows = new Map(); // by zoom group, the range of x that it shows
const stale = new Set();

// Plotly reads some HTML in names and titles.
const text = (words) => words.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const slug = (words) => (words.toLowerCase().match(/[a-z0-9]+/g) ?? []).join("-");
const faded = (colour, opacity) => colour + Math.round(255 * opacity).toString(16).padStart(2, "0");

function unpack(packed) {
  const characters = atob(packed);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return new Float64Array(bytes.buffer);
}

function trace({ name, x, y, pen: [color, dash], shape, marker, weight, texts, backdrop }) {
  const place = texts.length ? "%{text}" : "%{x:,.10~g}, %{y:,.8~g}";
  const drawn = {
    x, y, name: text(name), text: texts.map(text), cliponaxis: marker !== "bar",
    mode: [shape && "lines", marker && "markers"].filter(Boolean).join("+"),
    line: { color, dash, width: 1.4 * weight, simplify: false },
    marker: { color, symbol: SYMBOLS[marker], size: SIZES[marker] * Math.min(weight, 1), line: { width: marker === "bar" ? 2 : 0 } },
    hovertemplate: `${place}<br>%{fullData.name}<extra></extra>`,
  };
  if (shape !== "area") return drawn;
  const fill = { fill: "toself", fillcolor: faded(color, backdrop ? 0.15 : css("--area")), hoveron: "points" };
  if (backdrop) return { ...drawn, ...fill, mode: "none", hoverinfo: "skip", hovertemplate: undefined };
  const hovertemplate = "the least or greatest value near %{x:,.10~g}: %{y:,.8~g}<br>%{fullData.name}<extra></extra>";
  return { ...drawn, ...fill, hovertemplate, line: { color, width: 1.1 }, showlegend: false };
}

// A line between samples that are far apart could show motion that did not happen.
function dotted(series, [left, right]) {
  const inView = (_, at) => series.x[at] >= left && series.x[at] <= right;
  const [x, y] = [series.x.filter(inView), series.y.filter(inView)];
  return x.length > MOST_DOTS ? series : { ...series, x, y, shape: null, marker: "dot", weight: 0.6 };
}

// The range of y that holds all that is drawn from `left` to `right`, and the `levels`.
function fitted(series, [left, right], levels, log) {
  let [low, high] = [Infinity, -Infinity];
  const cover = (value) => {
    const place = log ? Math.log10(value) : value;
    if (Number.isFinite(place)) [low, high] = [Math.min(low, place), Math.max(high, place)];
  };
  levels.forEach(cover);
  for (const { x, y, shape } of series.filter((one) => !one.backdrop)) {
    for (let at = 0; at < x.length; at++) {
      if (x[at] >= left && x[at] <= right) cover(y[at]);
      for (const edge of shape && at ? [left, right] : []) {
        const share = (edge - x[at - 1]) / (x[at] - x[at - 1]);
        if (share > 0 && share < 1) cover(y[at - 1] + share * (y[at] - y[at - 1]));
      }
    }
  }
  if (low > high) return undefined;
  const room = Math.max(0.07 * (high - low), 1e-11 * Math.abs(high)) * (high > low) || 0.05 * Math.abs(high) || 1;
  return [low - room, high + room];
}

function axis({ log, range, ticks, step }, shown, zoomed) {
  const ends = shown ?? (log ? range?.map(Math.log10) : range);
  const decades = log && ends ? ends[1] - ends[0] : 0;
  return {
    type: log ? "log" : "linear", range: ends && [...ends], autorange: !ends, automargin: true,
    gridcolor: "#e6eaee", zerolinecolor: "#c8cfd6", zeroline: !ticks, tickformat: log ? ",~g" : ",.12~g",
    tickvals: ticks?.map(([value]) => value), ticktext: ticks?.map(([, name]) => text(name)),
    dtick: (zoomed ? undefined : step) ?? (decades > 2 ? Math.ceil(decades / 8) : decades > 0.8 ? "D2" : undefined),
  };
}

// Labels go above the panel, where they hide no data, each in the lowest row that has room.
function drawnMarks(marks, [left, right], width) {
  const shown = marks.filter((mark) => mark.owners.some((name) => !hidden.has(name)))
    .filter((mark) => mark.end_s >= left && mark.start_s <= right);
  const above = { y: 1, yref: "paper", yanchor: "bottom", showarrow: false, borderpad: 0 };
  const shapes = [], annotations = [], filled = [];
  for (const { start_s, end_s, label, colour } of shown.length > MOST_MARKS ? [] : shown) {
    const x = Math.max(start_s, left), at = (width * (x - left)) / (right - left), length = 6 * label.length + 6;
    const from = at + length > width ? at - length : at;
    const free = filled.findIndex((end) => end <= from), row = free < 0 ? filled.length : free;
    filled[row] = from + length;
    const across = { xref: "x", yref: "paper", y0: 0, y1: 1, x0: start_s };
    const line = { color: colour, width: 1.5, dash: "4px,3px" };
    if (end_s > start_s) shapes.push({ ...across, type: "rect", x1: end_s, fillcolor: faded(colour, 0.13), line: { width: 0 } });
    shapes.push({ ...across, type: "line", x1: start_s, line });
    annotations.push({
      ...above, x, yshift: LABEL_PX * row, font: { size: 10, color: colour },
      xanchor: from < at ? "right" : "left", xshift: from < at ? 4 : -4, text: text(from < at ? `${label}▾` : `▾${label}`),
    });
  }
  if (shown.length <= MOST_MARKS && filled.length <= LABEL_ROWS) {
    return { shapes, annotations, top: MARGIN.t + LABEL_PX * filled.length };
  }
  const note = { ...above, x: 0, xref: "paper", font: { size: 10 }, text: `${shown.length} faults and events: zoom in for their names` };
  return { shapes, annotations: [note], top: MARGIN.t + LABEL_PX };
}

function figure(panel) {
  const { chart, x_axis, y_axis, levels } = panel;
  const series = panel.series.filter(({ name, owner }) => !hidden.has(name) && !hidden.has(owner));
  const zoom = windows.get(panel.group);
  const across = zoom?.x.map((end) => (x_axis.log ? 10 ** end : end)) ?? x_axis.range ?? [-Infinity, Infinity];
  const keepsRange = y_axis.ticks || (y_axis.range && !zoom);
  const y = zoom?.y ?? (keepsRange ? undefined : fitted(series, across, zoom ? [] : levels, y_axis.log));
  const { shapes, annotations, top } = drawnMarks(chart.marks, across, panel.plot.clientWidth - MARGIN.l - MARGIN.r);
  for (const level of levels) {
    const line = { color: css("--bad"), width: 1, dash: "dash" };
    shapes.push({ type: "line", xref: "paper", x0: 0, x1: 1, y0: level, y1: level, line });
  }
  const layout = {
    margin: { ...MARGIN, t: top }, font: { family: "system-ui, sans-serif", size: 11 }, showlegend: false, shapes, annotations,
    hovermode: "closest",
    xaxis: { ...axis(x_axis, zoom?.x, zoom), title: { text: text(chart.x_title), standoff: 4 } },
    yaxis: { ...axis(y_axis, y, zoom), fixedrange: chart.zooms !== "panel" },
  };
  return { data: series.map((one) => trace(one.sparse ? dotted(one, across) : one)), layout };
}

async function draw(panel) {
  const isNew = !panel.plot.data;
  await Plotly.react(panel.plot, { ...figure(panel), config: OPTIONS });
  if (!stale.has(panel)) panel.plot.parentElement.ariaBusy = "false";
  if (!isNew) return;
  panel.plot.on("plotly_doubleclick", () => zoomTo(panel.group));
  panel.plot.on("plotly_relayout", (change) => {
    if (!Object.keys(change).some((key) => key.includes("axis.range"))) return;
    const { xaxis, yaxis } = panel.plot.layout;
    zoomTo(panel.group, { x: [...xaxis.range], y: panel.chart.zooms === "panel" ? [...yaxis.range] : undefined });
  });
}

// One panel at a time, and those in view first, so that the page answers at once however long it is.
let drawing = false;
async function redraw(changed) {
  for (const panel of changed) {
    stale.add(panel);
    panel.plot.parentElement.ariaBusy = "true";
  }
  if (drawing) return;
  drawing = true;
  while (stale.size) {
    const distance = ({ plot }) => Math.abs(plot.getBoundingClientRect().top - innerHeight / 3);
    const next = [...stale].reduce((best, panel) => (distance(panel) < distance(best) ? panel : best));
    stale.delete(next);
    await draw(next).catch(reportError);
    await new Promise((resolve) => setTimeout(resolve));
  }
  drawing = false;
}

const form = document.querySelector("#window");

function zoomTo(group, zoom) {
  zoom ? windows.set(group, zoom) : windows.delete(group);
  if (group === "page") {
    [form.from.value, form.to.value] = zoom?.x.map((end) => Number(end.toPrecision(8))) ?? ["", ""];
  }
  redraw(panels.filter((panel) => panel.group === group));
}

function toggle(name) {
  hidden.delete(name) || hidden.add(name);
  for (const button of document.querySelectorAll(".legend button")) button.ariaPressed = !hidden.has(button.name);
  const shows = ({ series, chart }) =>
    series.some((one) => one.name === name || one.owner === name) || chart.marks.some((one) => one.owners.includes(name));
  redraw(panels.filter(shows));
}

// On its own, a panel needs its title and a legend.
function save(panel) {
  const { data, layout } = figure(panel);
  const names = data.map((one) => one.showlegend !== false && one.name);
  data.forEach((one, index) => (one.showlegend = Boolean(names[index]) && names.indexOf(one.name) === index));
  layout.yaxis.title = { text: text(panel.title) };
  Object.assign(layout, { showlegend: true, legend: { orientation: "h", yref: "container", y: 0, yanchor: "bottom" } });
  const filename = [document.title, panel.anchor, panel.title].map(slug).filter(Boolean).join("_").slice(0, 200);
  Plotly.downloadImage({ data, layout }, { format: "svg", width: 640, height: 360, filename });
}

for (const section of document.querySelectorAll(".chart")) {
  const chart = JSON.parse(section.querySelector("script").textContent);
  section.querySelectorAll(".legend button").forEach((button, index) => {
    button.name = chart.legend[index];
    button.onclick = () => toggle(button.name);
  });
  section.querySelectorAll("figure").forEach((place, index) => {
    const panel = { ...chart.panels[index], chart, plot: place.lastChild, anchor: section.previousElementSibling.id };
    for (const series of panel.series) [series.x, series.y] = [unpack(series.x), unpack(series.y)];
    panel.group = { page: "page", chart, panel }[chart.zooms];
    place.querySelector("button").onclick = () => save(panel);
    panels.push(panel);
  });
}

if (form) {
  const whole = panels.find((panel) => panel.group === "page").x_axis.range;
  [form.from.placeholder, form.to.placeholder] = whole;
  form.onreset = () => zoomTo("page");
  form.oninput = () => form.to.setCustomValidity("");
  form.onsubmit = (event) => {
    event.preventDefault();
    const x = [form.from, form.to].map((input, index) => (input.value === "" ? whole[index] : input.valueAsNumber));
    form.to.setCustomValidity(x[0] < x[1] ? "" : "The end must be after the start.");
    if (form.to.reportValidity()) zoomTo("page", { x });
  };
}
redraw(panels);
