// The buttons and forms. Their fields come from the server, which also checks every value.
import { $, Refusal, ask, element, say, show } from "./common.js";

let rate_hz;

async function act(request, done) {
  try {
    const { result } = await ask("do", { method: "POST", body: JSON.stringify(request) });
    say(result === null ? "The flight has ended." : done(result));
    return true;
  } catch (error) {
    say(error instanceof Refusal ? error.message : "The console's server does not answer.", true);
    return false;
  }
}

const at = (text) => (tick) => `${text} at ${Number((tick / rate_hz).toFixed(6))} s, tick ${tick}.`;

function field({ name, kind, required, default: initial, choices }) {
  const control = kind === "choice"
    ? element("select", {}, ...choices.map((choice) => new Option(choice, choice, choice === initial, choice === initial)))
    : element("input", { type: kind, step: "any", required, placeholder: initial ?? (required ? "" : "optional") });
  return element("label", { className: "field" }, name, Object.assign(control, { name }));
}

function filled(form) {
  const controls = [...form.querySelectorAll(".fields [name]")].filter((control) => control.value !== "");
  return Object.fromEntries(controls.map(({ name, type, value }) => [name, type === "number" ? Number(value) : value]));
}

function onSubmit(selector, handle) {
  $(selector).onsubmit = (event) => {
    event.preventDefault();
    handle(event.target);
  };
}

// A setting is written as in a file: a number, true or false, or a list in brackets.
const edited = () => [...document.querySelectorAll("#tune input")].filter((input) => input.value !== input.defaultValue);

async function tune() {
  const [inputs, values] = [edited(), {}];
  for (const { name, value } of inputs) {
    try {
      values[name] = value.trim() && Number.isFinite(Number(value)) ? Number(value) : JSON.parse(value);
    } catch {
      return say(`tune: ${name}: expected a number, true, false, or a list such as [1, 2]`, true);
    }
  }
  if (await act({ action: "tune", values }, at("Tuned"))) {
    for (const input of inputs) input.defaultValue = input.value;
  }
}

function showSettings(settings) {
  const names = Object.keys(settings);
  show($("#tune .fields"), names, () => names.map((name) => field({ name, kind: "text", required: true })));
  [$("#fixed").hidden, $("#tune button").hidden] = [names.length > 0, !names.length];
  const untouched = [...document.querySelectorAll("#tune input")].filter((input) => input.value === input.defaultValue);
  for (const input of untouched) {
    const text = JSON.stringify(settings[input.name]);
    if (input.value !== text) input.value = input.defaultValue = text;
  }
}

function faultItem([number, { kind, ...keys }]) {
  const onclick = async () => {
    if (await act({ action: "end", fault: Number(number) }, at(`Ended fault ${number}`))) $("#kind").focus();
  };
  const details = Object.entries(keys).map(([key, value]) => `${key} = ${value}`).join(", ");
  const end = element("button", { type: "button", onclick, ariaLabel: `End fault ${number}` }, "End");
  return element("li", {}, element("span", {}, element("b", {}, `${number}: ${kind}`), ` ${details}`), end);
}

export function update(status) {
  rate_hz = status.rate_hz;
  show($("#faults"), Object.entries(status.faults), (faults) => faults.map(faultItem));
  showSettings(status.settings ?? {});
}

export function disable() {
  for (const controls of document.querySelectorAll(".controls")) controls.disabled = true;
}

export async function build() {
  const { command, faults } = await ask("forms");
  $("#command .fields").append(...command.map(field));
  $("#kind").append(...Object.keys(faults).map((kind) => new Option(kind, kind, false, kind === "sensor_bias")));
  $("#kind").onchange = () => $("#inject .fields").replaceChildren(...faults[$("#kind").value].map(field));
  $("#kind").onchange();
  $("#pause").onclick = () => act({ action: "pause" }, at("Paused"));
  $("#resume").onclick = () => act({ action: "resume" }, at("Resumed"));
  $("#stop").onclick = () => confirm("End this flight now?") && act({ action: "stop" }, at("Stopped"));
  onSubmit("#step", (form) => act({ action: "step", ticks: Number(form.ticks.value) }, at("Paused")));
  onSubmit("#command", (form) => act({ action: "command", values: filled(form) }, at("Commanded")));
  onSubmit("#inject", (form) =>
    act({ action: "inject", values: { kind: $("#kind").value, ...filled(form) } }, (number) => `Injected fault ${number}.`));
  onSubmit("#tune", tune);
}
