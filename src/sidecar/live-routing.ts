// The routing table in force, and its replacement while calls run.

import { isDeepStrictEqual } from "node:util";
import { withRepositoryRoutes } from "../config/repository.js";
import type { RoutingSpec } from "../config/specs.js";
import type { Relayer } from "../ir/relay/exchange.js";
import type { Router } from "../proxy/route/router.js";
import { Abortable, unlessAborted } from "../support/call-signal.js";
import { createPool, type Lease } from "../support/pool.js";
import { acrossReloads } from "./across-reloads.js";
import type { Dependencies } from "./open-target.js";
import { openRouting, type Routing } from "./routing.js";

interface Table extends Routing {
  /** With the repository's routes. */
  readonly spec: RoutingSpec;
  readonly lease: Lease;
  /** Aborts when another table takes its place. */
  readonly replaced: Abortable;
  calls: number;
}

export interface LiveRouting {
  /** Each call keeps the table that it started on. */
  readonly router: Router;
  readonly relayer: Relayer;
  current(): Routing & { readonly spec: RoutingSpec };
  /** Rejects, and changes nothing, when the new table cannot be opened. */
  replace(spec: RoutingSpec): Promise<void>;
  close(): Promise<void>;
}

export async function openLiveRouting(first: RoutingSpec, deps: Dependencies): Promise<LiveRouting> {
  const newLease = createPool();
  const draining = new Set<Table>();
  let written = first;
  let table = await open(withRepositoryRoutes(first));
  let changes: Promise<unknown> = Promise.resolve();
  let lastFailure: string | undefined;

  async function open(spec: RoutingSpec): Promise<Table> {
    const lease = newLease();
    const opening = openRouting(spec, lease, deps);
    try {
      const routing = await unlessAborted(opening, deps.closing);
      return { ...routing, spec, lease, replaced: new Abortable(), calls: 0 };
    } catch (error) {
      // A hook's import cannot be stopped, so an opening that is given up may yet take more.
      void Promise.allSettled([opening]).then(lease.release);
      await lease.release();
      throw error;
    }
  }

  function inTurn(change: () => Promise<void>): Promise<void> {
    const done = changes.then(change);
    changes = done.catch(() => {});
    return done;
  }

  async function swapTo(spec: RoutingSpec): Promise<void> {
    const next = await open(spec);
    const old = table;
    table = next;
    draining.add(old);
    old.replaced.abort(undefined);
    await releaseIfDrained(old);
  }

  async function releaseIfDrained(each: Table): Promise<void> {
    if (each.calls === 0 && draining.delete(each)) await release(each);
  }

  async function release({ watched, lease }: Table): Promise<void> {
    await watched();
    await lease.release();
  }

  async function holding<T>(call: (table: Table) => Promise<T>): Promise<T> {
    const held = table;
    held.calls++;
    try {
      return await call(held);
    } finally {
      held.calls--;
      if (held !== table) void releaseIfDrained(held);
    }
  }

  async function followRepository(): Promise<void> {
    try {
      const spec = withRepositoryRoutes(written);
      if (!isDeepStrictEqual(spec, table.spec)) await swapTo(spec);
    } catch (error) {
      if (deps.closing?.aborted) return;
      const reason = (error as Error).message;
      if (reason !== lastFailure) deps.log.error({ reason }, "cannot follow the model repository");
      lastFailure = reason;
    }
  }

  let polling = false;
  const poll = (): void => {
    if (polling || written.repository === undefined) return;
    polling = true;
    void inTurn(followRepository).then(() => (polling = false));
  };
  const timer = deps.pollMs > 0 ? setInterval(poll, deps.pollMs).unref() : undefined;

  return {
    router: {
      infer: (request, context) => holding(({ router }) => router.infer(request, context)),
      describe: (ref, context) => holding(({ router }) => router.describe(ref, context)),
      status: (ref, context) => holding(({ router }) => router.status(ref, context)),
      list: (context) => holding(({ router }) => router.list(context)),
      names: (context) => holding(({ router }) => router.names(context)),
      isReady: (context) => holding(({ router }) => router.isReady(context)),
    },
    relayer: {
      relays: (scheme) => table.relayer.relays(scheme),
      schemeOf: (ref) => table.relayer.schemeOf(ref),
      transparentSchemes: () => table.relayer.transparentSchemes(),
      locate: (...asked) => holding(({ relayer }) => relayer.locate(...asked)),
      call: (call, exchange, context) => holding(({ relayer }) => relayer.call(call, exchange, context)),
      stream: (calls, exchange, context) =>
        acrossReloads(exchange, (until) =>
          holding(({ relayer, replaced }) => relayer.stream(calls, until(replaced), context)),
        ),
      unknown: (call, exchange, context) =>
        holding(({ relayer }) => relayer.unknown(call, exchange, context)),
    },
    current: () => table,
    replace: (spec) =>
      inTurn(async () => {
        await swapTo(withRepositoryRoutes(spec));
        written = spec;
        await unlessAborted(table.rescan(), deps.closing);
      }),
    close(): Promise<void> {
      clearInterval(timer);
      return inTurn(async () => void (await Promise.all([table, ...draining].map(release))));
    },
  };
}
