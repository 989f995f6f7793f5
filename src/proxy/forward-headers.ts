import type { Backend, CallContext } from "../ir/backend.js";

/** Keeps the caller's headers from the target, except those listed. `names` are lower case. */
export function withForwardedHeaders(inner: Backend, names: readonly string[]): Backend {
  function filtered(context: CallContext): CallContext {
    const present = names.filter((name) => Object.hasOwn(context.headers, name));
    return { ...context, headers: Object.fromEntries(present.map((name) => [name, context.headers[name]])) };
  }
  return {
    infer: (request, context) => inner.infer(request, filtered(context)),
    describe: (ref, context) => inner.describe(ref, filtered(context)),
    status: (ref, context) => inner.status(ref, filtered(context)),
    list: (context) => inner.list(filtered(context)),
  };
}
