// https://www.w3.org/TR/trace-context/
import type { CallContext } from "../ir/backend.js";

export interface TraceContext {
  readonly traceId: string;
  readonly spanId: string;
  readonly traceFlags: number;
  readonly state?: string;
}

/** Only a version after 00 may have more fields. */
const PARENT =
  /^(?!ff|00.{54})[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})(?:-[^,]*)?$/;
const MEMBER = /^[a-z\d][a-z\d_*/@-]{0,255}=[ -+\--<>-~]{1,256}$/;
const MAX_MEMBERS = 32;

/** A bad `traceparent` voids both headers; a bad `tracestate` only itself. */
export function readTraceContext({
  traceparent,
  tracestate,
}: CallContext["headers"]): TraceContext | undefined {
  const found = typeof traceparent === "string" && PARENT.exec(traceparent);
  if (!found) return undefined;
  const [, traceId = "", spanId = "", flags = ""] = found;
  const members = String(tracestate ?? "")
    .split(",")
    .map((member) => member.trim())
    .filter(Boolean);
  const valid =
    members.length > 0 && members.length <= MAX_MEMBERS && members.every((member) => MEMBER.test(member));
  return {
    traceId,
    spanId,
    traceFlags: Number.parseInt(flags, 16),
    state: valid ? members.join(",") : undefined,
  };
}

export function traceHeaders({ traceId, spanId, traceFlags, state }: TraceContext): Record<string, string> {
  const traceparent = `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, "0")}`;
  return state === undefined ? { traceparent } : { traceparent, tracestate: state };
}
