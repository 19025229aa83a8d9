import { byId, html, pill, show, table } from "./dom.js";
import { amount, bytes, clock, duration, exact, instant, percent } from "./format.js";

const newestFirst = (notes) => [...notes].reverse();
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function verdictOf({ problem, bottleneck, operators, sinks, lag, records_per_second: rate }, state) {
  if (problem) return ["bad", "Part of the job is away:", `${problem}.`];
  if (bottleneck?.kind === "operator") {
    const { busy_threads: busy, in_per_second: taken } = operators[bottleneck.operator_index].load;
    const each = taken > 0 ? `, and takes about ${duration(busy / taken)} for each value` : "";
    return ["bad", `Bottleneck: ${bottleneck.name}`, `It is busy ${percent(bottleneck.share)} of the time${each}.`];
  }
  if (bottleneck) {
    const what = { sink: `sink "${bottleneck.name}"`, commits: "the log and ledger", checkpoints: "checkpoints to disk" };
    return ["bad", `Bottleneck: ${what[bottleneck.kind]}`, `Batches are held back ${percent(bottleneck.share)} of the time.`];
  }
  const failing = sinks.find((sink) => sink.failing);
  if (failing) return ["warn", `Sink "${failing.name}" is failing.`, "Its output is kept, and tried again."];
  if (state !== "running") return ["warn", `The job is ${state}.`, ""];
  if (lag == null) return ["warn", "The lag is unknown.", "A source's server has not answered."];
  if (rate === 0 && lag > 0) return ["warn", "Nothing is being read,", "though there is input."];
  if (rate === 0) return ["good", "Idle.", "The job is waiting for input."];
  const busiest = operators.reduce((a, b) => (b.load.capacity > a.load.capacity ? b : a));
  return ["good", "No bottleneck.", `The busiest operator is ${busiest.name}, at ${percent(busiest.load.capacity)}.`];
}

export function showVerdict(status, state) {
  const [tone, headline, detail] = verdictOf(status, state);
  byId("verdict").className = `banner ${tone}`;
  show("verdict", html("strong", {}, headline), html("span", {}, ` ${detail}`));
}

function workersTable(workers) {
  const row = (worker) => [
    [worker.slot == null ? "standby " : `slot ${worker.slot} `, worker.address && worker.coordinator && pill("coordinator")],
    worker.address || "embedded",
    ...(worker.problem
      ? [[pill("away", "bad"), ` ${worker.problem}`]]
      : [worker.threads, percent(worker.capacity), amount(worker.records_per_second), bytes(worker.resident_bytes)]),
  ];
  return table({ Worker: "", Address: "", Threads: "number", Busy: "number", "Records/s": "number", Memory: "number" },
    workers.map(row), "No process has joined.");
}

function sourcesTable(sources) {
  const rows = sources.flatMap((source) => [
    [html("b", {}, source.name), "", exact(source.lag), instant(source.watermark)],
    ...source.partitions.map((one) =>
      [`${one.topic}:${one.partition}`, exact(one.next_offset), exact(one.lag), instant(one.watermark)]),
  ]);
  return table({ Partition: "text", "Next offset": "number", Lag: "number", Watermark: "number" }, rows, "None.");
}

function batchesTable({ batches, replays }) {
  const rows = [
    ...replays.map(({ txid, at, cause }) => ({ txid, at, cells: [[pill("replay", "warn"), ` ${cause}`]] })),
    ...batches.map(({ txid, at, ...batch }) => ({
      txid,
      at,
      cells: [exact(batch.records), bytes(batch.bytes), duration(batch.process_seconds), duration(batch.commit_seconds)],
    })),
  ].sort((a, b) => a.txid - b.txid);
  return table({ Txid: "", At: "", Records: "number", Written: "number", Processed: "number", Committed: "number" },
    newestFirst(rows).map(({ txid, at, cells }) => [txid, clock(at), ...cells]), "None yet.");
}

/** A quantile is known only as far as its bucket. */
function histogramText(parts) {
  const { bounds } = parts[0];
  const counts = parts[0].counts.map((_, at) => sum(parts.map((part) => part.counts[at])));
  const count = sum(counts);
  if (count === 0) return "nothing observed";
  const quantile = (share) => {
    const at = counts.findIndex((_, last) => sum(counts.slice(0, last + 1)) >= share * count);
    return at < bounds.length ? `≤ ${amount(bounds[at])}` : `> ${amount(bounds.at(-1))}`;
  };
  const mean = sum(parts.map((part) => Number(part.sum))) / count;
  return `${amount(count)} values, mean ${amount(mean)}, median ${quantile(0.5)}, p99 ${quantile(0.99)}`;
}

function metricsTable({ counters, workers }) {
  const rowsOf = (field, kind, text) => {
    const names = new Set(workers.flatMap((worker) => Object.keys(worker.metrics[field])));
    const parts = (name) => workers.flatMap(({ metrics }) => (Object.hasOwn(metrics[field], name) ? [metrics[field][name]] : []));
    return [...names].map((name) => [name, kind, text(parts(name))]);
  };
  return table({ Name: "text", Kind: "faint", Value: "number" }, [
    ...rowsOf("counters", "counter", (parts) => exact(sum(parts))),
    ...rowsOf("gauges", "gauge", (parts) => parts.map(exact).join(" · ")),
    ...rowsOf("histograms", "histogram", histogramText),
    ...Object.entries(counters).map(([name, value]) => [name, "job total", exact(value)]),
  ]);
}

export function showPanels(status) {
  const { errors, dead_letters: letters } = status.recent;
  show("workers", workersTable(status.workers));
  show("sources", sourcesTable(status.sources));
  show("batches", batchesTable(status.recent));
  show("metrics", metricsTable(status));
  show("errors", table({ At: "", Worker: "", Level: "", Message: "text" },
    newestFirst(errors).map(({ at, worker, level, message }) =>
      [clock(at), worker, pill(level, level === "error" ? "bad" : "warn"), message]),
    "No warnings or errors."));
  show("dead-letters", table({ Txid: "", "Record and cause": "text", Key: "code", Value: "code" },
    newestFirst(letters).map(({ txid, record, cause, key, value }) =>
      [txid, [html("div", { class: "faint" }, record), cause], key, value]),
    "No record has been rejected since the workers started."));
}
