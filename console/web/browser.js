// The state browser, which also calls DRPC functions.
import { ask, keepDigits } from "./api.js";
import { byId, html, note, refusal, show, table } from "./dom.js";
import { instant } from "./format.js";

const PAGE_ROWS = 50;
/** An upgrade may change the states. */
const LIST_INTERVAL = 3000;

let job = null;
let listedAt = -Infinity;
/** By option: {name, about, isWindowed, isFunction}. */
let choices = [];
/** The query whose rows are shown, and the pages of it up to the next. */
let asked = null;
let pages = [];
let latestQuery = 0;

const chosen = () => choices[byId("browse-what").selectedIndex];
const keyText = (key) => (typeof key === "string" ? key : JSON.stringify(key));
const timeText = (time) => instant(Number(JSON.stringify(time)));

function valueText(choice, value) {
  if (!choice.isWindowed) return JSON.stringify(value);
  return value.map((window) => `${timeText(window.start)} to ${timeText(window.end)}: ${JSON.stringify(window.value)}`).join("\n");
}

async function query({ choice, how, fields }, page) {
  const reviver = keepDigits;
  if (choice.isFunction) {
    const reply = await ask([job, "functions", choice.name], { body: fields.arguments, reviver });
    return [reply, table({ Result: "code" }, reply.rows.map((row) => [JSON.stringify(row)]), "No rows.")];
  }
  const parameters = {
    prefix: { prefix: fields.prefix, limit: PAGE_ROWS, page },
    range: { from: fields.from, to: fields.to, limit: PAGE_ROWS, page },
    key: { key: fields.key },
    top: { top: fields.top || PAGE_ROWS, by: fields.by },
  }[how];
  const reply = await ask([job, "states", choice.name], { parameters, reviver });
  const rows = reply.rows ?? reply.values.filter((value) => value !== null).map((value) => ({ key: fields.key, value }));
  return [reply, table({ Key: "code", Value: "code" },
    rows.map(({ key, value }) => [keyText(key), valueText(choice, value)]), "No rows.")];
}

/** Shows the last of these pages. */
async function turnTo(wanted) {
  const own = ++latestQuery;
  const [reply, content] = await query(asked, wanted.at(-1)).catch((error) => [{}, refusal(error)]);
  if (own !== latestQuery) return;
  pages = [...wanted, reply.next_page];
  byId("browse-previous").hidden = wanted.length === 1;
  byId("browse-next").hidden = !reply.next_page;
  byId("browse-txid").textContent = "txid" in reply ? `at txid ${JSON.stringify(reply.txid)}` : "";
  show("browse-rows", content);
  byId("browse-rows").scrollTop = 0;
}

function run() {
  asked = { choice: chosen(), how: byId("browse-how").value, fields: Object.fromEntries(new FormData(byId("browse"))) };
  turnTo([""]);
}

function fitForm() {
  for (const label of byId("browse").querySelectorAll("label")) label.hidden = label.dataset.how !== byId("browse-how").value;
}

function clear() {
  latestQuery += 1;
  for (const input of byId("browse").querySelectorAll("input")) input.value = "";
  byId("browse-previous").hidden = byId("browse-next").hidden = true;
  byId("browse-txid").textContent = byId("browse-about").textContent = "";
  show("browse-rows");
}

function choose() {
  const { isFunction, about } = chosen();
  clear();
  byId("browse-about").textContent = about;
  byId("browse-how").value = isFunction ? "call" : "prefix";
  byId("browse-how").hidden = isFunction;
  byId("browse-run").textContent = isFunction ? "Call" : "Show";
  fitForm();
  if (!isFunction) run();
}

function offer({ states, functions }) {
  const now = [
    ...states.map(({ name, kind, key, value }) =>
      ({ name, about: `${kind}: ${key} → ${value}`, isWindowed: kind === "window", isFunction: false })),
    ...functions.map((name) => ({ name, about: "a DRPC function", isFunction: true })),
  ];
  if (now.length === 0) show("browse-rows", note("This job has no states or functions."));
  if (JSON.stringify(now) === JSON.stringify(choices)) return;
  const before = JSON.stringify(chosen());
  const kept = now.findIndex((choice) => JSON.stringify(choice) === before);
  choices = now;
  show("browse-what", ...now.map((choice) => html("option", {}, choice.name, choice.isFunction && "()")));
  byId("browse-what").selectedIndex = Math.max(kept, 0);
  byId("browse").hidden = now.length === 0;
  if (kept < 0 && now.length > 0) choose();
}

/** Call it at each refresh. */
export async function offerStates(name) {
  if (name !== job) {
    [job, choices, listedAt] = [name, [], -Infinity];
    byId("browse").hidden = true;
    clear();
  }
  if (performance.now() < listedAt + LIST_INTERVAL) return;
  listedAt = performance.now();
  try {
    const description = await ask([name], { parameters: { timeout: "2s" } });
    if (name === job) offer(description);
  } catch (error) {
    if (name === job && choices.length === 0) show("browse-rows", note(error.message));
  }
}

byId("browse-what").addEventListener("change", choose);
byId("browse-how").addEventListener("change", fitForm);
byId("browse-next").addEventListener("click", () => turnTo(pages));
byId("browse-previous").addEventListener("click", () => turnTo(pages.slice(0, -2)));
byId("browse").addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});
