// The state browser, which also calls DRPC functions.
import { ask, keepDigits } from "./api.js";
import { byId, html, note, show, table } from "./dom.js";

const PAGE_ROWS = 50;
const HINTS = { prefix: "any key", key: "a string, or JSON", top: "by this field, if a struct" };

let job = null;
/** By option: {name, about} and whether it is a function. */
let choices = [];
let nextPage = null;
let latestQuery = 0;

const chosen = () => choices[byId("browse-what").selectedIndex];
const keyText = (key) => (typeof key === "string" ? key : JSON.stringify(key));

async function query(choice, how, text, page) {
  const reviver = keepDigits;
  if (choice.isFunction) {
    const reply = await ask([job, "functions", choice.name], { body: text, reviver });
    return [reply, table({ Result: "code" }, reply.rows.map((row) => [JSON.stringify(row)]), "No rows.")];
  }
  const parameters = {
    prefix: { prefix: text, limit: PAGE_ROWS, page },
    key: { key: text },
    top: { top: PAGE_ROWS, by: text },
  }[how];
  const reply = await ask([job, "states", choice.name], { parameters, reviver });
  const rows = reply.rows ?? reply.values.filter((value) => value !== null).map((value) => ({ key: text, value }));
  return [reply, table({ Key: "code", Value: "code" },
    rows.map(({ key, value }) => [keyText(key), JSON.stringify(value)]), "No rows.")];
}

async function run(how, text, page = "") {
  const own = ++latestQuery;
  const [reply, content] = await query(chosen(), how, text, page).catch((error) =>
    [{}, html("p", { class: "banner bad" }, error.message)]);
  if (own !== latestQuery) return;
  nextPage = reply.next_page ? () => run(how, text, reply.next_page) : null;
  byId("browse-next").hidden = nextPage === null;
  byId("browse-txid").textContent = "txid" in reply ? `at txid ${JSON.stringify(reply.txid)}` : "";
  show("browse-rows", content);
}

function fitForm() {
  const { isFunction, about } = chosen();
  byId("browse-about").textContent = about;
  byId("browse-how").hidden = isFunction;
  byId("browse-text").placeholder = isFunction ? "arguments" : HINTS[byId("browse-how").value];
  byId("browse-run").textContent = isFunction ? "Call" : "Show";
}

function choose() {
  byId("browse-text").value = "";
  byId("browse-how").value = "prefix";
  byId("browse-next").hidden = true;
  byId("browse-txid").textContent = "";
  latestQuery += 1;
  fitForm();
  show("browse-rows");
  if (!chosen().isFunction) run("prefix", "");
}

/** Offers this job's states and functions. Throws if it cannot say what they are. */
export async function browse(name) {
  const { states, functions } = await ask([name], { parameters: { timeout: "2s" } });
  job = name;
  choices = [
    ...states.map((state) => ({ name: state.name, about: `${state.kind}: ${state.key} → ${state.value}`, isFunction: false })),
    ...functions.map((function_) => ({ name: function_, about: "a DRPC function", isFunction: true })),
  ];
  show("browse-what", ...choices.map((choice) => html("option", {}, choice.name, choice.isFunction && "()")));
  byId("browse").hidden = choices.length === 0;
  if (choices.length > 0) return choose();
  byId("browse-about").textContent = "";
  show("browse-rows", note("This job has no states or functions."));
}

byId("browse-what").addEventListener("change", choose);
byId("browse-how").addEventListener("change", fitForm);
byId("browse-next").addEventListener("click", () => nextPage());
byId("browse").addEventListener("submit", (event) => {
  event.preventDefault();
  run(byId("browse-how").value, byId("browse-text").value);
});
