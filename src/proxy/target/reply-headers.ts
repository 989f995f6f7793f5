// Gives a caller the listed headers of the reply that its answer or error came from, and those of no other reply.
import { type Backend, type CallContext, contextWith } from "../../ir/backend.js";
import type { CallHeaders, InferRequest, InferResponse } from "../../ir/call.js";
import { REQUEST_ID_HEADER } from "../../ir/call-record.js";

/** Names are lower case. The caller's request id stays the sidecar's, which its log has. */
export function withReplyHeaders(inner: Backend, listed: readonly string[]): Backend {
  const names = listed.filter((name) => name !== REQUEST_ID_HEADER);

  async function infer(request: InferRequest, context: CallContext): Promise<InferResponse> {
    let latest: CallHeaders = {};
    function onReplyHeaders(headers: CallHeaders): void {
      latest = headers;
      context.onReplyHeaders?.(headers);
    }
    try {
      return await inner.infer(request, contextWith(context, { onReplyHeaders }));
    } finally {
      // A name that this reply lacks is set too, which removes what an earlier reply to the same caller left.
      for (const name of names)
        context.setReplyHeader?.(name, Object.hasOwn(latest, name) ? (latest[name] ?? []) : []);
    }
  }

  return names.length > 0 ? { ...inner, infer } : inner;
}

/** The context for a target whose outcome may be passed over. `withdraw` removes the reply headers that it has set. */
export function withdrawable(context: CallContext): { context: CallContext; withdraw(): void } {
  const names: string[] = [];
  const setReplyHeader: CallContext["setReplyHeader"] = (name, value) => {
    names.push(name);
    context.setReplyHeader?.(name, value);
  };
  return {
    context: contextWith(context, { setReplyHeader }),
    withdraw(): void {
      for (const name of names) context.setReplyHeader?.(name, []);
    },
  };
}
