// The frames of one match, and each seat's state at each frame.

import { clock } from "./format.js";

const FRESH_S = 0.6; // a seat may act less often than there are frames, and its panel should not flicker
const NOTHING_YET = { value: null, actions: [], actedAt: -Infinity, rewards: {}, totals: {} };

export class Timeline {
  constructor(header) {
    this.header = header;
    this.moments = []; // {number, time, frame, seats}; a live match may lack some numbers
    this.revision = 0;
    const teams = header.teams.map((_, team) => header.seats.flatMap((own, seat) => (own.team === team ? [seat] : [])));
    this.seatsByTeam = teams.flat();
    // Each seat's number in its team, from 1; none where it plays alone.
    this.shirts = header.seats.map(({ team }, seat) => (teams[team].length > 1 ? teams[team].indexOf(seat) + 1 : null));
  }

  get last() {
    return this.moments.at(-1);
  }

  get start() {
    return this.moments[0]?.time ?? 0;
  }

  get end() {
    return this.last?.time ?? 0;
  }

  /** Without a clock, players take turns, and each frame lasts a second. */
  get hasClock() {
    return this.last?.frame.seconds != null;
  }

  /** What the game's own clock shows at that time. */
  clockAt(time) {
    return clock(time + (this.header.clock_start ?? 0));
  }

  /** A frame with the last one's number replaces it. `totals`, by seat, make up for frames that were missed. */
  put(number, frame, totals) {
    if (this.last?.number === number) this.moments.pop();
    const before = this.last;
    // Every frame has a time of its own, so that each can be stepped to.
    const time = Math.max(frame.seconds ?? number, before ? before.time + 1e-4 : -Infinity);
    const seats = (before?.seats ?? this.header.seats.map(() => NOTHING_YET)).map((seat, index) => ({
      ...seat,
      acted: time - seat.actedAt < FRESH_S,
      rewards: {},
      totals: totals?.[index] ?? seat.totals,
    }));
    for (const { seat: index, value, actions, rewards } of frame.agents ?? []) {
      const seat = seats[index];
      if (!seat) continue;
      seat.value = value ?? seat.value;
      if (actions) Object.assign(seat, { actions, acted: true, actedAt: time });
      if (rewards) Object.assign(seat, { rewards, totals: totals ? seat.totals : added(seat.totals, rewards) });
    }
    this.moments.push({ number, time, frame, seats });
    this.revision += 1;
  }

  keepNewest(count) {
    this.moments.splice(0, this.moments.length - count);
  }

  /** The index of the last moment that is not after `time`. */
  indexAt(time) {
    let [low, high] = [0, this.moments.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.moments[middle].time <= time) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  colourOf(seat) {
    return this.header.teams[this.header.seats[seat].team].colour;
  }

  /** "Blue", or "Blue 2" in a team of several. */
  nameOf(seat) {
    const { seats, teams } = this.header;
    return `${teams[seats[seat].team].name} ${this.shirts[seat] ?? ""}`.trim();
  }
}

function added(totals, rewards) {
  const sums = new Map(Object.entries(totals));
  for (const [term, amount] of Object.entries(rewards)) sums.set(term, (sums.get(term) ?? 0) + amount);
  return Object.fromEntries(sums);
}
