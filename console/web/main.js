import { Refusal, ask, hasToken, setToken } from "./api.js";
import { browse } from "./browser.js";
import { showCharts } from "./charts.js";
import { byId, html, note, pill, show } from "./dom.js";
import { exact } from "./format.js";
import { showGraph } from "./graph.js";
import { showPanels, showVerdict } from "./panels.js";

const INTERVAL = 1000;

let shownJob = null;
let browsedJob = null;
let timer = null;
let latestRefresh = 0;

const paused = () => byId("pause").getAttribute("aria-pressed") === "true";
const linkOf = (job) => `#${encodeURIComponent(job.name)}`;

function showTrouble(text) {
  byId("trouble").hidden = text === null;
  byId("trouble").textContent = text;
  byId("job").classList.toggle("stale", text !== null);
}

function showJobs(jobs, current) {
  show("jobs", ...jobs.map((job) =>
    html("a", { href: linkOf(job), "aria-current": job === current },
      job.name, pill(job.state, job.state === "running" ? "good" : "warn"),
      job.restarts > 0 && pill(`${job.restarts} ${job.restarts === 1 ? "restart" : "restarts"}`, "bad"))));
  if (current?.name === shownJob) return;
  byId("job").hidden = true;
  byId("txid").textContent = "";
  shownJob = browsedJob = null;
}

function showJob(job, status) {
  shownJob = job.name;
  document.title = `${job.name} · Tine`;
  byId("job").hidden = false;
  byId("txid").textContent = `txid ${exact(status.txid)}`;
  showVerdict(status, job.state);
  showCharts(status);
  showGraph(status);
  showPanels(status);
}

async function offerStates(name) {
  if (browsedJob === name) return;
  byId("browse").hidden = true;
  try {
    await browse(name);
    browsedJob = name;
  } catch (error) {
    show("browse-rows", note(error.message));
  }
}

async function refresh() {
  const own = ++latestRefresh;
  clearTimeout(timer);
  try {
    const { jobs } = await ask([]);
    if (own !== latestRefresh) return;
    byId("sign-in").hidden = true;
    const job = jobs.find((one) => linkOf(one) === location.hash) ?? jobs[0];
    showJobs(jobs, job);
    if (!job) throw new Refusal(404, "There are no jobs yet.");
    const status = await ask([job.name, "status"]);
    if (own !== latestRefresh) return;
    showTrouble(null);
    showJob(job, status);
    await offerStates(job.name);
  } catch (error) {
    if (own !== latestRefresh) return;
    if (error.status === 401) {
      showJobs([], null);
      showTrouble(hasToken() ? "That token was refused." : null);
      byId("sign-in").hidden = false;
      return byId("token").focus();
    }
    showTrouble(error instanceof Refusal ? error.message : `The console does not answer: ${error.message}`);
  }
  if (own === latestRefresh && !paused() && !document.hidden) timer = setTimeout(refresh, INTERVAL);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  // No token has other characters, and a header could not hold them.
  setToken(byId("token").value.trim().replace(/[^!-~]/g, "?"));
  byId("token").value = "";
  refresh();
});
byId("pause").addEventListener("click", () => {
  byId("pause").setAttribute("aria-pressed", !paused());
  if (paused()) clearTimeout(timer);
  else refresh();
});
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", () => document.hidden || paused() || refresh());
refresh();
