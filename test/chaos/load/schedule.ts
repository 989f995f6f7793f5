import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = 60_000;

export type Random = (below: number) => number;
/** Each event breaks something, checks what follows, and mends it again. */
export type Events = Record<string, () => Promise<void>>;

/** Whole numbers from a linear congruential generator's high bits. */
export function seeded(seed: number): Random {
  let state = Math.imul(seed, 0x9e3779b1);
  return (below) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

export async function until(what: string, holds: () => unknown) {
  const endMs = performance.now() + PATIENCE_MS;
  while (!(await holds())) {
    if (performance.now() > endMs) throw new Error(`gave up waiting until ${what}`);
    await sleep(50);
  }
}

/** Deals the events like a shuffled deck until `isOver`, but each at least once, however slow the machine. */
export async function play(events: Events, random: Random, isOver: () => boolean, done: string[]) {
  for (let round = 0; round === 0 || !isOver(); round++) {
    const deck = Object.keys(events);
    while (deck.length > 0 && (round === 0 || !isOver())) {
      const [name] = deck.splice(random(deck.length), 1);
      await sleep(300 + random(1200));
      await events[name]().catch((cause) =>
        Promise.reject(new Error(`${name}: ${cause.message}`, { cause })),
      );
      done.push(name);
    }
  }
}
