import { Refusal, ask, hasToken, setToken } from "./api.js";
import { offerStates } from "./browser.js";
import { showCharts } from "./charts.js";
import { byId, html, pill, show } from "./dom.js";
import { exact } from "./format.js";
import { findingsOf, showFindings } from "./findings.js";
import { showGraph } from "./graph.js";
import { showPanels } from "./panels.js";
import { offerSql } from "./sql.js";

const INTERVAL = 1000;
/** A job that takes longer to give its status is shown as not answering. */
const PATIENCE = 4000;

let listed = [];
let shownJob = null;
let timer = null;
let latestRefresh = 0;

const frozen = () => byId("freeze").getAttribute("aria-pressed") === "true";
const linkOf = (job) => `#${encodeURIComponent(job.name)}`;
const wantedJob = () => (location.hash ? listed.find((one) => linkOf(one) === location.hash) : listed[0]);

function showTrouble(text) {
  byId("trouble").hidden = text === null;
  show("trouble", document.createTextNode(text ?? ""));
  byId("job").classList.toggle("stale", text !== null);
}

/** `pillOf` gives a job's pill, if that is not simply its state. */
function showJobs(pillOf = () => null) {
  const current = wantedJob();
  show("jobs", ...listed.map((job) =>
    html("a", { href: linkOf(job), "aria-current": job === current },
      job.name, pillOf(job) ?? pill(job.state, job.state === "running" ? "" : "warn"),
      job.restarts > 0 && pill(`${job.restarts} ${job.restarts === 1 ? "restart" : "restarts"}`, "bad"))));
  if (current?.name === shownJob) return;
  byId("job").hidden = true;
  byId("txid").textContent = "";
  document.title = "Tine";
  shownJob = null;
}

function showJob(job, status) {
  const findings = findingsOf(status, job.state);
  showJobs((one) => (one === job ? pill(job.state, findings[0].tone) : null));
  shownJob = job.name;
  document.title = `${job.name} · Tine`;
  byId("job").hidden = false;
  byId("txid").textContent = `txid ${exact(status.txid)}`;
  showFindings(findings);
  showCharts(status);
  showGraph(status, findings);
  showPanels(status);
  offerSql(job.name);
  offerStates(job.name);
}

/** `job` is the one that was asked, or nothing if not even the list came. */
function showFailure(error, job) {
  if (error.status === 401) {
    listed = [];
    showJobs();
    showTrouble(hasToken() ? "That token was refused." : null);
    byId("sign-in").hidden = false;
    return byId("token").focus();
  }
  const isSilent = (one) => !job || (one === job && one.state === "running");
  showJobs((one) => (isSilent(one) ? pill("not answering", "bad") : null));
  const cause = error.name === "TimeoutError" ? `nothing came for ${PATIENCE / 1000} s` : "it cannot be reached";
  showTrouble(error instanceof Refusal ? error.message : `The ${job ? "job" : "console"} does not answer: ${cause}.`);
}

async function refresh() {
  const own = ++latestRefresh;
  clearTimeout(timer);
  let job = null;
  try {
    const { jobs } = await ask([], { patience: PATIENCE });
    if (own !== latestRefresh) return;
    byId("sign-in").hidden = true;
    listed = jobs;
    job = wantedJob();
    if (job?.name !== shownJob) showJobs();
    if (job) {
      const status = await ask([job.name, "status"], { patience: PATIENCE });
      if (own !== latestRefresh) return;
      showTrouble(null);
      showJob(job, status);
    } else {
      showTrouble(location.hash ? `There is no job at ${location.hash} here.` : "There are no jobs yet.");
    }
  } catch (error) {
    if (own !== latestRefresh) return;
    showFailure(error, job);
    if (error.status === 401) return;
  }
  if (!frozen() && !document.hidden) timer = setTimeout(refresh, INTERVAL);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  // No token has other characters, and a header could not hold them.
  setToken(byId("token").value.trim().replace(/[^!-~]/g, "?"));
  byId("token").value = "";
  refresh();
});
byId("freeze").addEventListener("click", () => {
  byId("freeze").setAttribute("aria-pressed", !frozen());
  if (frozen()) clearTimeout(timer);
  else refresh();
});
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", () => document.hidden || frozen() || refresh());
refresh();
