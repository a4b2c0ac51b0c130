// Who played a match and how it ended, in words. It needs only the replay's header.

const STEPS = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** The agent that was learning is stored as "latest", which says nothing once training has gone on. */
export function playerOf({ seats, steps }, seat) {
  const { player } = seats[seat];
  return player === "latest" && steps != null ? `learner at ${STEPS.format(steps)} steps` : player;
}

export function playersOf(header, team) {
  const names = header.seats.flatMap((own, seat) => (own.team === team ? [playerOf(header, seat)] : []));
  return [...new Set(names)].join(" + ");
}

export const winnersOf = ({ ranks }) => ranks.flatMap((rank, team) => (rank === Math.min(...ranks) ? [team] : []));

/** "v3 won as Blue: the Red tower fell" */
export function resultOf(header, outcome) {
  if (!outcome) return "No result: the match was not finished";
  if (outcome.status === "aborted") return "The match was aborted";
  const winners = winnersOf(outcome);
  const who = winners.map((team) => `${playersOf(header, team)} won as ${header.teams[team].name}`).join(", and ");
  const result = outcome.ranks.length < 2 ? "Ended" : winners.length === outcome.ranks.length ? "Draw" : who;
  const reason = outcome.reason ?? (outcome.status === "truncated" && "the time limit was reached");
  return reason ? `${result}: ${reason}` : result;
}
