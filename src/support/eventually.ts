// Most steps of a call have their result at once, and only some must wait. An `await` costs a promise and a turn of the
// microtask queue either way, so the code that runs on every call waits only for what is really a promise.

/** A result, or a promise of it. A function that returns one may throw as well as reject. */
export type Eventually<T> = T | Promise<T>;

/** Goes on with `result`, at once unless it is a promise. */
export function andThen<T, U>(result: Eventually<T>, next: (result: T) => Eventually<U>): Eventually<U> {
  return result instanceof Promise ? result.then(next) : next(result);
}

/** The outcome of `run` as a promise, even if it throws. From Node 23 on, this is `Promise.try`. */
export function promised<T>(run: () => Eventually<T>): Promise<T> {
  try {
    return Promise.resolve(run());
  } catch (error) {
    return Promise.reject(error);
  }
}
