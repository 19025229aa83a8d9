import { html, pill, show, table } from "./dom.js";
import { amount, bytes, clock, duration, exact, instant, percent, sum } from "./format.js";

const newestFirst = (notes) => [...notes].reverse();

const standbyText = ({ batches_behind: behind, resident_bytes: memory }) =>
  `${behind == null ? "It has no copy of the state yet" : `Its copy is ${exact(behind)} batches behind`}, in ${bytes(memory)}.`;

function workersTable(workers) {
  const row = (worker) => [
    [worker.slot == null ? "standby " : `slot ${worker.slot} `, worker.address && worker.coordinator && pill("coordinator")],
    worker.address || "embedded",
    ...(worker.problem
      ? [[pill("away", "bad"), ` ${worker.problem}`]]
      : worker.slot == null
        ? [standbyText(worker)]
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

function timesTable(operators) {
  return table({ Operator: "text", Watermark: "number", "Trails by": "number", "Held back by": "text" },
    operators.filter(({ time }) => time).map(({ name, time }) =>
      [name, time.watermark == null ? "not begun" : instant(time.watermark), duration(time.trails_seconds), time.held_by]),
    "This job has no event time.");
}

function lateTable({ late_drops: drops = [], operators }) {
  const nameOf = (state) => operators.find((operator) => operator.state === state)?.name ?? state;
  return table({ Operator: "text", From: "text", Records: "number" },
    drops.map(({ state, source, topic, partition, records }) =>
      [nameOf(state), source == null ? "an earlier operator" : `${source}, ${topic}:${partition}`, exact(records)]),
    "No record has been dropped as late.");
}

function savepointsTable(workers) {
  const taker = workers.find((worker) => worker.savepoint_age_seconds != null);
  return table({ Taken: "", Txid: "number", Place: "code" },
    newestFirst(taker?.savepoints ?? []).map(({ taken, txid, place }) => [instant(taken), exact(txid), place]),
    taker ? "None has been taken yet." : "This job takes no savepoints on a schedule.");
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
  show("times", timesTable(status.operators));
  show("late", lateTable(status));
  show("savepoints", savepointsTable(status.workers));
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
