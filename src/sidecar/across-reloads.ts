// Keeps a relayed stream on the routing table in force. A stream may stay open for days, and would otherwise go on
// calling an upstream that a reload has replaced, and keep all of the old table open.
import type { CallContext } from "../ir/backend.js";
import type { StreamExchange } from "../ir/relay/exchange.js";
import type { WireReply } from "../ir/relay/wire.js";
import { type CallSignal, unlessAborted } from "../support/call-signal.js";

/** Gives the exchange as one table sees it: its messages end when that table is `replaced`. */
type Until = (replaced: CallSignal) => StreamExchange;

/** Runs `relay` once for each table that the stream lives through. */
export async function acrossReloads(
  exchange: StreamExchange,
  relay: (until: Until) => Promise<WireReply | undefined>,
): Promise<WireReply | undefined> {
  let ending: WireReply | undefined;
  while (await exchange.peek()) {
    let isCut = false;
    let rest: CallContext | undefined;
    ending = await relay((replaced) => ({
      ...exchange,
      async peek(): Promise<Uint8Array | undefined> {
        const message = await unlessAborted(exchange.peek(), replaced).catch((error: unknown) =>
          replaced.aborted && error === replaced.reason ? undefined : Promise.reject(error),
        );
        isCut ||= replaced.aborted;
        return isCut ? undefined : message;
      },
      // Translated messages each take the table in force, so none is held for them here.
      async translateRest(context): Promise<void> {
        rest = context;
      },
    }));
    if (rest) return void (await exchange.translateRest(rest));
    if (!isCut) break;
  }
  return ending;
}
