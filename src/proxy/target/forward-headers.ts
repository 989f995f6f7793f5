import { type Backend, type CallContext, contextWith } from "../../ir/backend.js";
import { PROPAGATED_HEADERS } from "../../ir/call-record.js";
import { ofAnyRequest, requestHeaders } from "../relay/headers.js";
import type { RelayUpstream } from "../relay/upstream.js";

/**
 * Keeps the caller's headers from the target, except those listed. Names are lower case. A call that is translated as
 * an exception, toward an upstream that relays its protocol, takes the headers of a relayed one.
 */
export function withForwardedHeaders(
  inner: Backend,
  listed: readonly string[],
  relay?: RelayUpstream,
): Backend {
  const names = listed.filter((name) => !PROPAGATED_HEADERS.includes(name));
  const filtered = (context: CallContext): CallContext =>
    contextWith(context, { headers: forwardedHeaders(context, names, relay) });
  return {
    infer: (request, context) => inner.infer(request, filtered(context)),
    describe: (ref, context) => inner.describe(ref, filtered(context)),
    status: (ref, context) => inner.status(ref, filtered(context)),
    list: (context) => inner.list(filtered(context)),
  };
}

export function forwardedHeaders(
  { headers, relaySchemes }: CallContext,
  names: readonly string[],
  relay: RelayUpstream | undefined,
): CallContext["headers"] {
  if (relay && !relay.isTranslated && relaySchemes?.includes(relay.scheme))
    return ofAnyRequest(requestHeaders(headers, relay));
  const present = names.filter((name) => Object.hasOwn(headers, name));
  return present.length > 0 ? Object.fromEntries(present.map((name) => [name, headers[name]])) : {};
}
