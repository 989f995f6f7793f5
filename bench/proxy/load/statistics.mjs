const sorted = (values) => values.toSorted((a, b) => a - b);

/** By nearest rank, so it is always a value that was seen. */
export function percentile(values, percent) {
  return sorted(values)[Math.ceil((values.length * percent) / 100) - 1];
}

export function summarize(values) {
  const list = sorted(values);
  const middle = (list.length - 1) / 2;
  return {
    median: (list[Math.floor(middle)] + list[Math.ceil(middle)]) / 2,
    low: list[0],
    high: list.at(-1),
  };
}

/** Each of these takes a contender's figures, one object for each round. */
export const summaryOf = (rounds, key) => summarize(rounds.map((round) => round[key]));

/** Divides within each round, so that a slow spell of the machine cancels out. */
export const ratioOf = (rounds, baseline, key) =>
  summarize(rounds.map((round, index) => round[key] / baseline[index][key]));
