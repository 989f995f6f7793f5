// The shapes that a call can have: one request or many, and one reply or many.
import { asReplyError, readingReply } from "../../../ir/error.js";
import type { Eventually } from "../../../support/eventually.js";
import { inflate } from "../../inflate.js";
import { payerOf } from "../../payer.js";
import { type Framed, PLAIN } from "../framing.js";
import { type CallPlan, ClientCall, type Sent } from "./client-call.js";
import { badReply } from "./failure.js";

/** The reply stays charged to the call. */
export function oneReply(plan: CallPlan, sent: Sent): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    function onChange(): void {
      const [message, error] = [call.take(), call.ending?.error];
      call.close();
      if (error || !message) reject(error ?? badReply("No message received"));
      else
        try {
          resolve(kept(message, plan));
        } catch (refusal) {
          reject(refusal);
        }
    }
    const call = new ClientCall(plan, onChange, sent, true);
  });
}

/** A reply is no longer charged once it has been yielded. */
export async function* manyReplies(plan: CallPlan, sent: Sent): AsyncIterable<Buffer> {
  const { signal, memory } = plan.context;
  let wake: (() => void) | undefined;
  const call = new ClientCall(plan, () => wake?.(), sent, false);
  try {
    for (;;) {
      signal.throwIfAborted();
      const message = call.take();
      if (message?.flag === PLAIN) yield message.bytes;
      else if (message) {
        const plain = await kept(message, plan);
        memory?.refund(plain.length);
        yield plain;
      } else if (call.ending?.error) throw call.ending.error;
      else if (call.ending) return;
      else await new Promise<void>((resolve) => (wake = resolve));
    }
  } finally {
    call.close();
  }
}

function kept({ flag, bytes }: Framed, { context, limits }: CallPlan): Eventually<Buffer> {
  if (flag !== PLAIN)
    return inflate(bytes, "message", "gzip or deflate", limits, payerOf(context)).catch((error: unknown) =>
      Promise.reject(asReplyError(error)),
    );
  readingReply(() => context.memory?.charge(bytes.length));
  return bytes;
}
