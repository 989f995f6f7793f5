import { createHash } from "node:crypto";
import { type Backend, isReady, type ModelStatus } from "../ir/backend.js";
import { FerryError } from "../ir/error.js";

interface Replica {
  readonly backend: Backend;
  outstanding: number;
}

/** Sends each call to the replica with the fewest in flight, and on to the next if that one cannot be reached. */
export function balance(backends: readonly Backend[]): Backend {
  if (backends.length === 1) return backends[0] as Backend;
  const replicas: Replica[] = backends.map((backend) => ({ backend, outstanding: 0 }));
  let turn = 0;

  /** Ties take turns. */
  function byLoad(): Replica[] {
    turn = (turn + 1) % replicas.length;
    return [...replicas.slice(turn), ...replicas.slice(0, turn)].sort(
      (a, b) => a.outstanding - b.outstanding,
    );
  }

  /** A sequence's state lives in one replica, which every sidecar must pick alike. */
  function holderOf(id: bigint | string): Replica[] {
    return [
      replicas[createHash("sha256").update(String(id)).digest().readUInt32LE() % replicas.length] as Replica,
    ];
  }

  return {
    infer: (request, context) =>
      firstReached(request.sequence ? holderOf(request.sequence.id) : byLoad(), (backend) =>
        backend.infer(request, context),
      ),
    describe: (ref, context) => firstReached(byLoad(), (backend) => backend.describe(ref, context)),
    list: (context) => firstReached(byLoad(), (backend) => backend.list(context)),
    status(ref, context): Promise<ModelStatus> {
      const all = backends.map((backend) => backend.status(ref, context));
      const ready = all.map(async (status) => (isReady(await status) ? status : Promise.reject()));
      return Promise.any(ready)
        .catch(() => Promise.any(all))
        .catch(() => all[0] as Promise<ModelStatus>);
    },
  };
}

async function firstReached<T>(
  [replica, ...others]: readonly Replica[],
  call: (backend: Backend) => Promise<T>,
): Promise<T> {
  const chosen = replica as Replica;
  chosen.outstanding++;
  try {
    return await call(chosen.backend).finally(() => chosen.outstanding--);
  } catch (error) {
    const unreached = error instanceof FerryError && error.code === "UNAVAILABLE" && !error.sent;
    if (!unreached || others.length === 0) throw error;
    return firstReached(others, call);
  }
}
