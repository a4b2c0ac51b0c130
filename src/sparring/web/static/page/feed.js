// The runs' data, kept up to date. The server says when something has changed; nothing is polled.

import { listen } from "../stream.js";

const MAX_HELD_ROWS = 3000; // past this a table is fetched afresh, and so sampled
const MIN_DELAY_MS = 1500;
const MAX_DELAY_MS = 10000;
const FIRST_DELAY_MS = 700; // the first charts are drawn before the search for old scores goes on
const DELAY_FACTOR = 30; // a slow machine updates less often

export async function getJson(path, query) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** Rows of metrics as columns, with null where a row lacks a metric. */
export class Table {
  constructor(columns = {}, query = {}) {
    this.query = query;
    this.columns = new Map(Object.entries(columns));
    this.sampled = false;
    this.extremes = new Map(); // of a sample, by metric: [steps, seconds, value] at each stretch's lowest and highest
    this.complete = true; // whether all of those have been found
    this.rows = 0; // in the file, of which the columns may be a sample
    this.bookmark = "";
  }

  get length() {
    return this.columns.get("steps")?.length ?? 0;
  }

  last(name) {
    return this.columns.get(name)?.findLast((value) => value != null) ?? null;
  }

  async refresh() {
    const after = this.length > MAX_HELD_ROWS || !this.complete ? "" : this.bookmark;
    const answer = await getJson("/api/metrics", { ...this.query, after });
    this.bookmark = answer.bookmark;
    if (!answer.adds) {
      const { sampled, extremes = {}, complete = true } = answer;
      Object.assign(this, { columns: new Map(), sampled, extremes: new Map(Object.entries(extremes)), complete, rows: 0 });
    }
    const added = new Map(Object.entries(answer.columns));
    const [held, count] = [this.length, added.get("steps")?.length ?? 0];
    for (const name of new Set([...this.columns.keys(), ...added.keys()])) {
      const column = this.columns.get(name) ?? Array(held).fill(null);
      column.push(...(added.get(name) ?? Array(count).fill(null)));
      this.columns.set(name, column);
    }
    this.rows += answer.rows;
  }
}

export class Run {
  constructor(place, name) {
    Object.assign(this, { place, name, shown: true, stamp: null, shownStamp: null, parts: {}, digests: {} });
    this.whole = new Table({}, { run: place });
    this.detail = null; // the rows of the zoomed range, if the whole run is sampled
    this.scores = new Table();
  }

  get table() {
    return this.detail ?? this.whole;
  }

  get isLoading() {
    return this.parts.scores?.complete === false || !this.table.complete;
  }

  async refresh() {
    // If the metrics cannot be read, the parts say why.
    const tables = [this.whole, this.detail].map((table) => table?.refresh().catch((error) => giveUp(table, error)));
    const known = Object.values(this.digests).join();
    const [parts] = await Promise.all([getJson("/api/run", { run: this.place, known }), ...tables]);
    for (const [name, part] of Object.entries(parts)) {
      this.digests[name] = part.digest;
      if ("value" in part) this.parts[name] = part.value;
    }
    this.scores = new Table(this.parts.scores.columns);
  }

  async lookAt(axis, zoom) {
    const asked = (this.asked = {});
    const detail = zoom && this.whole.sampled ? new Table({}, { run: this.place, axis, ...zoom }) : null;
    do await detail?.refresh();
    while (detail && !detail.complete && asked === this.asked);
    if (asked === this.asked) this.detail = detail;
  }
}

function giveUp(table, error) {
  if (error instanceof TypeError) throw error; // it is offline
  table.complete = true;
}

/** Calls onChange(runs) after each update, and onConnection(isConnected). A hidden tab makes no requests. */
export function follow(onChange, onConnection) {
  let [runs, hangUp, isBusy] = [null, null, false];
  const stale = () => runs.filter((run) => run.stamp !== run.shownStamp || run.isLoading);

  async function catchUp() {
    if (isBusy) return;
    isBusy = true;
    while (!document.hidden && stale().length) {
      const [began, isFirst] = [performance.now(), !runs[0].parts.status];
      const refresh = async (run) => {
        const stamp = run.stamp;
        await run.refresh();
        run.shownStamp = stamp;
      };
      const isConnected = await Promise.all(stale().map(refresh)).then(
        () => true,
        () => false,
      );
      onConnection(isConnected);
      if (isConnected) onChange(runs);
      const isLoading = runs.some((run) => run.isLoading);
      const delay = Math.min(MAX_DELAY_MS, Math.max(MIN_DELAY_MS, DELAY_FACTOR * (performance.now() - began)));
      const wait = !isConnected ? MAX_DELAY_MS : isFirst ? FIRST_DELAY_MS : isLoading ? 0 : delay;
      await new Promise((wake) => setTimeout(wake, wait));
    }
    isBusy = false;
  }

  function onStamps(stamps) {
    runs ??= stamps.map(({ name }, place) => new Run(place, name));
    const isSame = stamps.length === runs.length && stamps.every(({ name }, place) => name === runs[place].name);
    if (!isSame) return location.reload(); // another dashboard has taken this port
    stamps.forEach(({ stamp }, place) => (runs[place].stamp = stamp));
    catchUp();
  }

  function connect() {
    hangUp?.();
    hangUp = document.hidden ? null : listen("/api/changes", onStamps, onConnection);
  }

  document.addEventListener("visibilitychange", connect);
  connect();
}
