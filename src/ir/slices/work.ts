// A large call is decoded and encoded in slices of about a millisecond, and other calls are served between them.
//
// A loop that grows with a call is written as `Work`, and its function hands that to `complete`. So codecs stay plain
// functions. Whoever runs them for a call does so inside `inSlices`. When a slice is over, `complete` leaves the step
// with an exception, and the work goes on in later turns of the event loop. The step then runs again from its start,
// and this time `complete` returns the result at once.

/**
 * Yields wherever it could pause, which should be about every 0.1 ms, and never for a small input. It must make all that
 * it fills and give that as its result, since it is skipped when its step runs again. Declare its function outside any
 * that runs for each call: V8 keeps a generator function, with all that it closes over, until a full collection.
 */
export type Work<T> = Generator<void, T, void>;

/** How a work that yielded has ended. */
export type Ending = { readonly size: number } & ({ readonly value: unknown } | { readonly error: unknown });

export const SLICE_MS = 1;
/** Making an error for each pause would cost a stack trace. */
const PAUSE = new Error("the step is paused");

/** One run of a step. The works that it meets are numbered in order. */
export class Attempt {
  met = 0;
  /** The work that it stopped at. */
  paused: { readonly work: Work<unknown>; readonly size: number } | undefined;
  /** The time in works that yielded, which a later attempt does not spend again. */
  workedMs = 0;

  constructor(
    /** It pauses only before this time, since what it has done by then must be done again. */
    readonly lastPauseMs: number,
    /** How many works the attempt before it met. */
    readonly covered = 0,
    /** By the number of the work. */
    public endings?: Map<number, Ending>,
  ) {}
}

let current: Attempt | undefined;
let repeating = false;

/** Whether an earlier attempt has been here, and has charged and counted for it. */
export function isRepeating(): boolean {
  return repeating;
}

export function attempting<T>(attempt: Attempt, step: () => T): T {
  const outer = current;
  const wasRepeating = repeating;
  current = attempt;
  repeating = attempt.covered > 0;
  try {
    return step();
  } finally {
    current = outer;
    repeating = wasRepeating;
  }
}

/** Without a pause. */
export function atOnce<T>(work: Work<T>): T {
  for (;;) {
    const next = work.next();
    if (next.done) return next.value;
  }
}

/**
 * The result of `work`. Outside `inSlices`, and within another work, that is `atOnce`. `size` is any number that
 * describes the input, and shows that a step meets the same work when it runs again.
 */
export function complete<T>(size: number, work: Work<T>): T {
  const attempt = current;
  if (!attempt) return atOnce(work);
  // The step has caught the pause, as a reader does that tries one form after another.
  if (attempt.paused) throw PAUSE;
  const number = attempt.met++;
  const ending = attempt.endings?.get(number);
  if (ending) return recall(attempt, ending, size) as T;
  current = undefined;
  try {
    const first = work.next();
    return first.done ? first.value : goOn(attempt, number, size, work);
  } finally {
    current = attempt;
  }
}

/** For what a step cannot make the same a second time, such as a random name. */
export function once<T>(make: () => T): T {
  return complete(0, makingLater(make));
}

function* makingLater<T>(make: () => T): Work<T> {
  yield;
  return make();
}

function recall(attempt: Attempt, ending: Ending, size: number): unknown {
  if (ending.size !== size) throw new Error("a step that runs in slices took another way when it ran again");
  if (attempt.met === attempt.covered) repeating = false;
  if ("error" in ending) throw ending.error;
  return ending.value;
}

function goOn<T>(attempt: Attempt, number: number, size: number, work: Work<T>): T {
  const startMs = performance.now();
  const mayPause = startMs - attempt.workedMs < attempt.lastPauseMs;
  const ending = advance(work, size, mayPause ? startMs + SLICE_MS - attempt.workedMs : Infinity);
  attempt.workedMs += performance.now() - startMs;
  if (!ending) {
    attempt.paused = { work, size };
    repeating = true;
    throw PAUSE;
  }
  attempt.endings ??= new Map();
  attempt.endings.set(number, ending);
  return recall(attempt, ending, size) as T;
}

/** Undefined if the work is still unfinished at `untilMs`. */
export function advance(work: Work<unknown>, size: number, untilMs: number): Ending | undefined {
  try {
    do {
      const next = work.next();
      if (next.done) return { size, value: next.value };
    } while (performance.now() < untilMs);
    return undefined;
  } catch (error) {
    return { size, error };
  }
}
