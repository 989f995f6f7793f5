// Has one target answer a relayed call in translation. The listener's own route does the decoding and the encoding.
import { type CallContext, contextWith } from "../../ir/backend.js";
import type { ServedBy } from "../../ir/call.js";
import type { CallRecord } from "../../ir/call-record.js";
import { type FerryError, toFerryError } from "../../ir/error.js";
import type { Exchange } from "../../ir/relay/exchange.js";
import { amend } from "../../support/amend.js";

export interface DetourResult<Answer> {
  /** A protocol that reports failures inside its replies gives an answer beside a failure. */
  readonly answer?: Answer;
  readonly failure?: FerryError;
  /** False where the IR could not hold the call, so that the target never saw it. */
  readonly wasAsked: boolean;
}

/** Never rejects. A failure stays out of the call's record, since the call may yet be answered in another way. */
export async function detour<Answer>(
  to: ServedBy | undefined,
  exchange: Pick<Exchange<Answer>, "translate">,
  context: CallContext,
): Promise<DetourResult<Answer>> {
  let failure: FerryError | undefined;
  let wasAsked = false;
  const fail = (error: unknown): void => {
    if (error !== undefined) failure ??= toFerryError(error);
  };
  const record: CallRecord | undefined =
    context.record && amend(context.record, { fail, end(): void {}, part: () => record as CallRecord });
  const onTarget = (role: ServedBy): void => {
    wasAsked = true;
    context.onTarget?.(role);
  };
  const answer = await exchange.translate(contextWith(context, { record, onTarget, detour: to })).catch(fail);
  return { answer: answer ?? undefined, failure, wasAsked };
}
