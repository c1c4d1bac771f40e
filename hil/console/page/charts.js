// Scrolling charts. The choice of signals and window lives in the address, so a reload keeps it.
import { $, ask, element, say } from "./common.js";

const FIRST = "velocity_error_ft_s,altitude_error_ft,altitude_ft,alpha_deg,elevator_deg,phi";
const MOST = 12;
const AXIS = { gridcolor: "#e6eaee", zeroline: false, fixedrange: true };

const kept = new URLSearchParams(location.hash.slice(1));
let titles = {};
let view;

function choose(names) {
  const window_s = $("#window").value;
  history.replaceState(null, "", `#signals=${names.join(",")}&window=${window_s}`);
  for (const chart of view?.charts ?? []) Plotly.purge(chart.plot);
  view = { names, window_s, buckets: [], charts: names.map(makeChart) };
  $("#charts").replaceChildren(...view.charts.map((chart) => chart.figure));
}

function makeChart(name) {
  const onclick = () => {
    choose(view.names.filter((other) => other !== name));
    $("#add select").focus();
  };
  const remove = element("button", { onclick, ariaLabel: `Remove the chart of ${titles[name]}` }, "×");
  const [value, plot] = [element("span"), element("div")];
  const caption = element("figcaption", {}, element("b", {}, titles[name]), value, remove);
  return { name, value, plot, low: [], high: [], figure: element("figure", {}, caption, plot) };
}

// Called again once the law has named its own signals.
export async function listSignals() {
  titles = await ask("signals");
  $("#add select").replaceChildren(...Object.keys(titles).map((name) => new Option(name)));
  const names = view?.names ?? (kept.get("signals") ?? FIRST).split(",");
  choose(names.filter((name) => Object.hasOwn(titles, name)).slice(0, MOST));
}

export async function update() {
  const shown = view;
  const { names, window_s, buckets, charts } = shown;
  const first = buckets.at(-1) ?? 0; // the last bucket may have grown
  const news = await ask(`series?signals=${names.join(",")}&window_s=${window_s}&first=${first}`);
  const text = JSON.stringify(news);
  if (shown !== view || !news.buckets.length || text === shown.text) return;
  shown.text = text;
  const end_s = (news.buckets.at(-1) + 1) * news.bucket_s;
  const keep = buckets.filter((bucket) => bucket < news.buckets[0]).length;
  const old = buckets.filter((bucket) => (bucket + 1) * news.bucket_s < end_s - window_s).length;
  const join = (had, more) => had.slice(old, keep).concat(more);
  shown.buckets = join(buckets, news.buckets);
  for (const chart of charts) {
    const [low, high] = news.curves[chart.name];
    [chart.low, chart.high] = [join(chart.low, low), join(chart.high, high)];
  }
  if (news.more) return update();
  const x = shown.buckets.flatMap((bucket) => [bucket * news.bucket_s, bucket * news.bucket_s]);
  const range = [Math.max(0, end_s - window_s), Math.max(end_s, window_s)];
  for (const chart of charts) {
    if (shown !== view) return;
    draw(chart, x, range);
    await new Promise((resolve) => setTimeout(resolve)); // a click need not wait for every chart
  }
}

// The line runs through the least and the greatest value of each bucket, so fast motion shows as a band.
function draw(chart, x, range) {
  const y = chart.low.flatMap((low, index) => [low, chart.high[index]]);
  chart.value.textContent = y.at(-1) === null ? "no value" : Number(y.at(-1).toPrecision(6));
  const layout = {
    margin: { l: 62, r: 14, t: 4, b: 22 },
    font: { family: "system-ui, sans-serif", size: 11 },
    xaxis: { ...AXIS, range, ticksuffix: " s" },
    yaxis: { ...AXIS, tickformat: ".8~g" },
  };
  const line = { x, y, mode: "lines", line: { color: "#0072b2", width: 1.4 } };
  Plotly.react(chart.plot, [line], layout, { staticPlot: true, responsive: true });
}

$("#window").value = kept.get("window") ?? $("#window").value;
$("#window").value ||= "30";
$("#window").onchange = () => choose(view.names);
$("#add").onsubmit = (event) => {
  event.preventDefault();
  const names = [...new Set([...view.names, $("#add select").value])];
  names.length > MOST ? say(`The console shows at most ${MOST} charts.`, true) : choose(names);
};
