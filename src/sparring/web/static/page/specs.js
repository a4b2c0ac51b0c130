// Which charts there are, for the runs that are shown. chart.js says what a spec is.

import { interpolate, present, withExtremes } from "./lines.js";
import { count, percent, spaced, whole } from "./format.js";

const COLORS = 8;
const ENOUGH_MATCHES = 20;
const SCORE_NOTE = "Each point is one version's validation; the table above counts all its matches. A draw counts half, and the band is a 95% interval.";
// Metrics with a fixed order, a title and a note. Any other is shown under its name.
const KNOWN = new Map([
  ["entropy", { title: "Entropy", note: "How varied its actions are.", reaches: [0] }],
  ["policy_loss", { title: "Policy loss", note: "It does not measure skill." }],
  ["value_loss", { title: "Value loss", note: "The error in foreseeing its rewards.", reaches: [0] }],
  ["kl", { title: "KL divergence", note: "From the policy that played.", reaches: [0] }],
  [
    "explained_variance",
    { title: "Explained variance", note: "1 is perfect foresight; 0 is none.", floor: -1, reaches: [0, 1] },
  ],
  ["clip_fraction", { title: "Clip fraction", note: "Steps whose update was held back.", reaches: [0] }],
  ["grad_norm", { title: "Gradient norm", note: "Before it is cut to length.", reaches: [0] }],
  ["lag", { title: "Lag", note: "Updates from playing a step to using it.", reaches: [0] }],
  ["learning_rate", { title: "Learning rate", note: "As its schedule has it.", reaches: [0] }],
  ["reference_kl", { title: "KL from the reference", note: "How far it is from ppo.reference.", reaches: [0] }],
  ["teacher_loss", { title: "Teacher loss", note: "Cross-entropy to the teacher's labels." }],
  ["teacher_weight", { title: "Teacher's weight", note: "Its share of the policy's loss.", reaches: [0, 1] }],
  ["match/return", { title: "Return", note: "What a learning seat earns in a match." }],
  ["match/length", { title: "Match length", note: "A learning seat's decisions.", reaches: [0] }],
  ["speed/steps_per_s", { title: "Steps a second", note: "Collected and learned from.", reaches: [0] }],
  ["speed/decisions_per_s", { title: "Decisions a second", note: "Of all seats but bots'.", reaches: [0] }],
  [
    "speed/learner_busy",
    { title: "Learner busy", note: "The share of time spent in updates.", reaches: [0, 1], format: percent },
  ],
  ["play/matches", { title: "Matches finished", note: "Since the row before.", reaches: [0] }],
  ["play/stale_steps", { title: "Stale steps dropped", note: "Since the row before.", reaches: [0] }],
  ["play/aborted", { title: "Matches aborted", note: "Since the row before.", reaches: [0] }],
  ["play/actors_replaced", { title: "Actors replaced", note: "Since the trainer started.", reaches: [0] }],
]);
const GROUP_OF = new Map(
  Object.entries({ match: "rewards", evaluation: "rewards", reward: "rewards", game: "game", speed: "play", play: "play" }),
);
const ORDER = [...KNOWN.keys()];
const SHOWN_ELSEWHERE =
  /^(steps|seconds|updates|play\/decisions|speed\/steps_per_s)$|^(rating|validation|time|mode_steps)\/|^evaluation\/.*\/(low|high)$/;

export const colorOf = (run) => `series-${run.place % COLORS}`;
const styleOf = (run) => ({ label: run.name, color: colorOf(run), dashed: run.place >= COLORS });
const unique = (names) => [...new Set(names)];
const namesIn = (table, prefix) => [...table.columns.keys()].filter((name) => name.startsWith(prefix));
const lineOf = (table, axis, name) => ({ x: table.columns.get(axis), y: table.columns.get(name) });
const withSpikes = (table, axis, name) => {
  const extremes = table.extremes.get(name)?.map(([steps, seconds, y]) => [axis === "steps" ? steps : seconds, y]);
  return extremes ? withExtremes(present(lineOf(table, axis, name)), extremes) : lineOf(table, axis, name);
};
const afterSlash = (name) => name.slice(name.indexOf("/") + 1);

/** By group: the charts of metrics, and the names of those that have only ever been 0. */
export function metricSpecs(runs, axis) {
  const groups = Object.fromEntries(
    ["rewards", "game", "learning", "play"].map((name) => [name, { specs: [], zeros: [] }]),
  );
  const tables = unique(runs.flatMap((run) => [run.whole, run.table]));
  const names = unique(tables.flatMap((table) => [...table.columns.keys(), ...table.extremes.keys()])).filter(
    (name) => !SHOWN_ELSEWHERE.test(name),
  );
  for (const name of names) {
    const group = groups[GROUP_OF.get(name.split("/")[0]) ?? "learning"];
    const spec = metricSpec(runs, axis, name);
    const moves = (table) => table.columns.get(name)?.some(Boolean) || table.extremes.get(name)?.some(([, , y]) => y);
    if (tables.some(moves)) group.specs.push(spec);
    else group.zeros.push(spec.title);
  }
  const rank = (spec) => (spec.key.startsWith("learner/") ? 0 : 100) + spec.rank;
  for (const { specs } of Object.values(groups)) specs.sort((first, second) => rank(first) - rank(second));
  return groups;
}

function metricSpec(runs, axis, key) {
  const lines = () => runs.map((run) => ({ ...styleOf(run), ...withSpikes(run.table, axis, key) }));
  // A learner's names are [learner or exploiter]/[policy]/metric, where the metric may be entropy_of/HEAD.
  const [, owner, head, last] = /^(?!(?:match|evaluation|reward|game|speed|play)\/)(.+?)\/(?:entropy_of\/(.+)|([^/]+))$/.exec(key) ?? [];
  const whose = owner?.replace(/^learner\/?/, "");
  const known =
    KNOWN.get(last ?? key) ?? (head ? { title: `Entropy of ${head}`, note: "This head's part.", reaches: [0] } : {});
  const title = (known.title ?? spaced(last ?? afterSlash(key))) + (whose ? ` (${whose})` : "");
  return { ...known, key, title, lines, rank: KNOWN.has(last ?? key) ? ORDER.indexOf(last ?? key) : ORDER.length };
}

/** For each version, whether it has had few matches: under 20, and fewer than half of the others have. */
function doubtful({ matches }) {
  const enough = Math.min(ENOUGH_MATCHES, matches.toSorted((first, second) => first - second)[matches.length >> 1]);
  return matches.map((played) => played < enough);
}

/** One for each mode, the chosen run's most played first. */
export function ratingSpecs(runs, chosen, axis) {
  const leagueOf = (run, mode) => run.parts.league.find((league) => league.mode === mode);
  const modes = unique([chosen, ...runs].flatMap((run) => run.parts.league.map((league) => league.mode)));
  const lineFor = (run, mode) => {
    const versions = leagueOf(run, mode)?.versions ?? { steps: [], name: [], matches: [] };
    const clock = present(lineOf(run.whole, "steps", "seconds"));
    const x = axis === "steps" ? versions.steps : versions.steps.map((steps) => interpolate(clock, steps));
    const names = versions.name.map((name, place) => `${name}, ${count(versions.matches[place], "match", "matches")}`);
    return {
      ...styleOf(run),
      x,
      y: versions.elo,
      low: versions.low,
      high: versions.high,
      names,
      doubtful: doubtful(versions),
    };
  };
  return modes.map((mode) => ({
    key: `rating/${mode}`,
    title: modes.length > 1 ? `Rating in ${mode}` : "Rating",
    note: "Each version's Elo over random play, with its 95% interval. Rings have had few matches.",
    format: whole,
    guides: Object.entries(leagueOf(chosen, mode)?.fixed ?? {}).map(([label, y]) => ({ label, y })),
    lines: () => runs.map((run) => lineFor(run, mode)),
  }));
}

export function opponentsOf(run) {
  const scores = namesIn(run.scores, "validation/").filter((name) => /(?<!\/reward)\/score$/.test(name));
  return scores.map((name) => name.slice("validation/".length, -"/score".length));
}

export function scoreSpecs(runs, axis) {
  const isComplete = runs.every((run) => run.parts.scores.complete);
  const lineFor = (run, opponent) => {
    const column = (name) => run.scores.columns.get(`validation/${opponent}/${name}`) ?? [];
    const [y, low, high, version, steps] = ["score", "low", "high", "version", "steps"].map(column);
    const clock = present(lineOf(run.whole, "steps", "seconds"));
    const savedAt = (row) => (steps[row] == null ? null : axis === "steps" ? steps[row] : interpolate(clock, steps[row]));
    const x = run.scores.columns.get(axis)?.map((finishedAt, row) => savedAt(row) ?? finishedAt);
    const names = y.map((_, row) => (version[row] == null ? "an earlier version" : `v${version[row]}`));
    return { ...styleOf(run), x, y, names, ...(low.length && high.length && { low, high }) };
  };
  return unique(runs.flatMap(opponentsOf)).map((opponent) => ({
    key: `validation/${opponent}`,
    title: `Score against ${opponent}`,
    note: isComplete ? SCORE_NOTE : "Still reading the earlier scores…",
    format: percent,
    range: [0, 1],
    guides: [{ label: "even", y: 0.5 }],
    lines: () => runs.map((run) => lineFor(run, opponent)),
  }));
}

export function speedSpecs(runs, chosen, axis) {
  const whose = runs.length > 1 ? ` in ${chosen.name}` : "";
  const stack = (prefix, title, note) => {
    const isIdle = (name) => /\/(unused|waiting)$/.test(name);
    const names = namesIn(chosen.whole, prefix).sort((first, second) => isIdle(first) - isIdle(second));
    const lines = () => {
      const columns = names.map((name) => chosen.table.columns.get(name) ?? []);
      const x = chosen.table.columns
        .get(axis)
        ?.map((at, row) => (columns.some((column) => column[row] != null) ? at : null));
      return names.map((name, place) => {
        const color = isIdle(name) ? "border" : `series-${place % COLORS}`;
        return { label: spaced(afterSlash(name)), color, x, y: x?.map((_, row) => columns[place][row] ?? 0) };
      });
    };
    return names.length > 1 && { key: prefix, title: title + whose, note, stacked: true, reaches: [0], lines };
  };
  return [
    runs.some((run) => run.whole.columns.has("speed/steps_per_s")) && metricSpec(runs, axis, "speed/steps_per_s"),
    stack("time/", "Where the time goes", "Cores that each part keeps busy on the trainer's machine."),
    stack("mode_steps/", "Steps by mode", "Since the row before."),
  ].filter(Boolean);
}
