// Asks the server how the flight stands, and shows it. The page keeps nothing that the server does not have.
import * as charts from "./charts.js";
import { $, ask, element, say, show } from "./common.js";
import * as controls from "./controls.js";

const REST_MS = 200; // between two polls, and longer if drawing is slow
let law;

function put(texts) {
  for (const [selector, text] of Object.entries(texts)) $(selector).textContent = text;
}

function showFigures(folder, { mode, rate_hz, law, timing }, tick) {
  const { p50, p99 } = timing?.round_trip_us ?? {};
  put({
    "#flight": `${folder}: ${law ?? "no law yet"}, ${mode}, ${rate_hz} Hz`,
    "#time": `${((tick ?? 0) / rate_hz).toFixed(Math.ceil(Math.log10(rate_hz)))} s`,
    "#round-trip": p50 == null ? "not measured" : `${p50.toFixed(1)} and ${p99.toFixed(1)} us`,
    "#misses": timing?.missed_deadlines ?? "-",
    "#slips": timing?.slips ?? "-",
  });
}

function showVerdict(word, good, reasons, requirements) {
  put({ "#word": word });
  $("#verdict").className = good ? "good" : "bad";
  show($("#reasons"), reasons, () => reasons.map((reason) => element("li", {}, reason)));
  show($("#requirements"), requirements, () => requirements.map(([text, className]) => element("li", { className }, text)));
}

function showFlying(folder, status) {
  showFigures(folder, status, status.tick);
  put({ "#state": `of ${status.ticks / status.rate_hz} s, ${status.paused ? "paused" : "running"}`, "#link": status.link });
  const requirements = status.requirements.map(({ name, state, text }) => [`${name}: ${state}; ${text}`, state]);
  const good = !status.reasons.length;
  showVerdict(good ? "No limit is broken so far" : "Failing so far", good, status.reasons, requirements);
  controls.update(status);
}

function showEnded(folder, { summary, requirements, report }) {
  showFigures(folder, summary, summary.ticks);
  put({ "#state": "ended", "#link": "closed" });
  showVerdict(summary.verdict.toUpperCase(), summary.verdict === "pass", summary.reasons, requirements.map((text) => [text, ""]));
  controls.disable();
  $("#report").hidden = !report;
}

async function look() {
  const { folder, events, status, ending } = await ask(`state?events=${$("#events").children.length}`);
  for (const text of events) $("#events").prepend(element("li", {}, text));
  status ? showFlying(folder, status) : showEnded(folder, ending);
  const flying = (status ?? ending.summary).law;
  if (flying !== law || law === undefined) await charts.listSignals();
  law = flying ?? null;
  await charts.update();
}

await controls.build();
for (let lost = false; ; ) {
  const began = performance.now();
  try {
    await look();
    if (lost) say("");
    lost = false;
  } catch (error) {
    console.warn(error);
    say("The console's server does not answer. The run folder keeps the record.", true);
    lost = true;
  }
  await new Promise((resolve) => setTimeout(resolve, Math.max(REST_MS, Math.min(performance.now() - began, 1000))));
}
