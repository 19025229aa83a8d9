// The box for one-off queries.
import { ask, keepDigits } from "./api.js";
import { byId, refusal, show, table } from "./dom.js";

/** More would freeze the page. */
const MOST_ROWS = 1000;

let job = null;
let latestQuery = 0;

const cellText = (value) => (value === null ? "NULL" : typeof value === "string" ? value : JSON.stringify(value));

async function run() {
  const own = ++latestQuery;
  try {
    const { txid, columns, rows } = await ask([job, "sql"], { body: byId("sql-text").value, reviver: keepDigits });
    if (own !== latestQuery) return;
    const part = rows.length > MOST_ROWS ? `the first ${MOST_ROWS} of ` : "";
    byId("sql-txid").textContent = `${part}${rows.length} ${rows.length === 1 ? "row" : "rows"} at txid ${JSON.stringify(txid)}`;
    show("sql-rows", table(columns.map((name) => [name, "code"]),
      rows.slice(0, MOST_ROWS).map((row) => columns.map((name) => cellText(row[name]))), "No rows."));
  } catch (error) {
    if (own !== latestQuery) return;
    byId("sql-txid").textContent = "";
    show("sql-rows", refusal(error));
  }
}

/** Call it at each refresh. */
export function offerSql(name) {
  if (name === job) return;
  job = name;
  latestQuery += 1;
  byId("sql-txid").textContent = "";
  show("sql-rows");
}

byId("sql").addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});
byId("sql-text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("sql").requestSubmit();
});
