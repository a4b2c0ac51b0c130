// The frames of one match, and how each seat stands at each of them.

const NOTHING_YET = { value: null, actions: [], acted: false, rewards: {}, totals: {} };

export class Timeline {
  constructor(header) {
    this.header = header;
    this.moments = []; // {number, time, frame, seats}; a live match may lack some numbers
    this.revision = 0;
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

  /** A frame with the last one's number takes its place. `totals`, by seat, make up for frames that were missed. */
  put(number, frame, totals) {
    if (this.last?.number === number) this.moments.pop();
    const before = this.last;
    const seats = (before?.seats ?? this.header.seats.map(() => NOTHING_YET)).map((seat, index) => ({
      ...seat,
      acted: false,
      rewards: {},
      totals: totals?.[index] ?? seat.totals,
    }));
    for (const { seat: index, value, actions, rewards } of frame.agents ?? []) {
      const seat = seats[index];
      if (!seat) continue;
      seat.value = value ?? seat.value;
      if (actions) Object.assign(seat, { actions, acted: true });
      if (rewards) Object.assign(seat, { rewards, totals: totals ? seat.totals : added(seat.totals, rewards) });
    }
    // Every frame has a time of its own, so that each can be stepped to.
    const time = Math.max(frame.seconds ?? number, before ? before.time + 1e-4 : -Infinity);
    this.moments.push({ number, time, frame, seats });
    this.revision += 1;
  }

  keepNewest(count) {
    this.moments.splice(0, this.moments.length - count);
  }

  /** Of the last moment that is not after `time`. */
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
    const { team } = seats[seat];
    const mates = (some) => some.filter((other) => other.team === team).length;
    return mates(seats) > 1 ? `${teams[team].name} ${mates(seats.slice(0, seat + 1))}` : teams[team].name;
  }

  playersOf(team) {
    return [...new Set(this.header.seats.filter((seat) => seat.team === team).map((seat) => seat.player))].join(" + ");
  }
}

function added(totals, rewards) {
  const sums = new Map(Object.entries(totals));
  for (const [term, amount] of Object.entries(rewards)) sums.set(term, (sums.get(term) ?? 0) + amount);
  return Object.fromEntries(sums);
}
