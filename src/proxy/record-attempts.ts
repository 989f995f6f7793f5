import type { Backend, CallContext } from "../ir/backend.js";
import type { InferRequest, InferResponse, ServedBy } from "../ir/call.js";
import type { CallRecord } from "../ir/call-record.js";
import type { ModelInfo } from "../ir/signature.js";
import type { CachedBackend } from "./metadata-cache.js";

/** Calls one replica. That happens below batching, so the headers added here split no batch. */
export async function recordAttempt(
  replica: Backend,
  role: ServedBy,
  request: InferRequest,
  context: CallContext,
): Promise<InferResponse> {
  const attempt = context.record?.attempt(role);
  try {
    const response = await replica.infer(request, {
      ...context,
      headers: { ...context.headers, ...attempt?.headers },
    });
    attempt?.end();
    return response;
  } catch (error) {
    attempt?.end(error);
    throw error;
  }
}

/** A wait for metadata is the target's time too. Calls share a lookup, so it carries no call's id. */
export function recordLookups(inner: CachedBackend): CachedBackend {
  function waiting<T>({ record }: CallContext, lookup: Promise<T>): Promise<T> {
    return record ? lookup.finally(record.wait()) : lookup;
  }
  return {
    ...inner,
    describe: (ref, context): Promise<ModelInfo> => waiting(context, inner.describe(ref, context)),
    refresh: (ref, context) => waiting(context, inner.refresh(ref, context)),
  };
}

/** A batch's attempt is an attempt of each of its calls. The target sees the first call's id and trace. */
export function batchRecord(contexts: readonly CallContext[]): CallRecord | undefined {
  const records = contexts.flatMap(({ record }) => record ?? []);
  return (
    records[0] && {
      ...records[0],
      attempt(backend): ReturnType<CallRecord["attempt"]> {
        const attempts = records.map((record) => record.attempt(backend));
        return {
          headers: attempts[0]?.headers ?? {},
          end: (error) => attempts.forEach(({ end }) => void end(error)),
        };
      },
    }
  );
}
