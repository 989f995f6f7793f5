import { type CallContext, contextWith } from "../../ir/backend.js";
import type { AttemptFacts, CallRecord } from "../../ir/call-record.js";
import { amend } from "../../support/amend.js";

/** Calls one replica. That happens below batching, so the headers added here split no batch. */
export async function recordAttempt<T>(
  facts: AttemptFacts,
  context: CallContext,
  run: (context: CallContext) => Promise<T>,
): Promise<T> {
  const attempt = context.record?.attempt(facts);
  try {
    const result = await run(
      attempt ? contextWith(context, { headers: amend(context.headers, attempt.headers) }) : context,
    );
    attempt?.end();
    return result;
  } catch (error) {
    attempt?.end(error);
    throw error;
  }
}

/** A batch's attempt is an attempt of each of its calls. The target sees the first call's id and trace. */
export function batchRecord(contexts: readonly CallContext[]): CallRecord | undefined {
  const records = contexts.flatMap(({ record }) => record ?? []);
  return (
    records[0] && {
      ...records[0],
      attempt(facts): ReturnType<CallRecord["attempt"]> {
        const attempts = records.map((record) => record.attempt(facts));
        return {
          headers: attempts[0]?.headers ?? {},
          end: (error) => attempts.forEach(({ end }) => void end(error)),
        };
      },
    }
  );
}
