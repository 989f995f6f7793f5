// Writes the reply of one call: its headers, its messages and its status.

import type { ServerHttp2Stream } from "node:http2";
import type { MemoryAccount } from "../../../ir/memory/budget.js";
import type { WireHeaders, WireReply } from "../../../ir/relay/wire.js";
import type { CallSignal } from "../../../support/call-signal.js";
import { frame, framedPieces } from "../framing.js";
import type { Outgoing } from "../method.js";
import { metadataValue, replyHeaders, replyTrailers, trailersOnly, withRelayed } from "./reply-headers.js";
import type { TransferTimer } from "./transfer-timer.js";

/** A message up to this size is framed in a copy, and is not charged for, so that a refusal can always be sent. */
const SMALL_BYTES = 4096;

/** Node copies these options and sets `endStream` on the copy, which is slow if the key is new: see support/amend.ts. */
const WITH_TRAILERS = { waitForTrailers: true, endStream: false };

export class ReplyWriter {
  /** Set once the call has been admitted. */
  memory: MemoryAccount | undefined;
  readonly #stream: ServerHttp2Stream;
  /** Runs while the caller has something to read, and starts anew with each message that it has read. */
  readonly #timer: TransferTimer;
  /** Sent as both headers and trailers, since client libraries differ in which of them they show. */
  readonly #metadata: Record<string, string | string[]> = {};
  #unsent = 0;
  #isEnded = false;

  constructor(stream: ServerHttp2Stream, timer: TransferTimer) {
    this.#stream = stream;
    this.#timer = timer;
  }

  /** An empty list removes the header. */
  setHeader(name: string, value: string | readonly string[]): void {
    if (typeof value === "string" || value.length > 0) this.#metadata[name] = metadataValue(name, value);
    else delete this.#metadata[name];
  }

  get hasUnsent(): boolean {
    return this.#unsent > 0;
  }

  /**
   * Writes one of a stream's messages, which is charged for until it has been sent. Waiting before the write, and not after
   * it, lets the handler make one reply while the last is being sent.
   */
  async writeNext(message: Outgoing, signal: CallSignal): Promise<void> {
    const bytes = message.length > SMALL_BYTES ? message.length : 0;
    if (bytes > 0) this.memory?.charge(bytes);
    await this.#room(signal);
    this.#write(message, bytes);
  }

  /** Writes a call's one reply. The call has paid for its bytes, but not for gathering them. */
  write(message: Outgoing): void {
    const isGathered = !(message instanceof Uint8Array) && message.length > SMALL_BYTES && !message.pieces();
    if (isGathered) this.memory?.charge(message.length);
    this.#write(message, 0);
  }

  /** Waits while the caller is behind with its reading, and throws if the call is aborted. */
  async #room(signal: CallSignal): Promise<void> {
    const stream = this.#stream;
    if (stream.writableNeedDrain && !signal.aborted)
      await new Promise<void>((resolve) => {
        function proceed(): void {
          stream.off("drain", proceed);
          signal.removeEventListener("abort", proceed);
          resolve();
        }
        stream.on("drain", proceed);
        signal.addEventListener("abort", proceed);
      });
    signal.throwIfAborted();
  }

  /** Sends the headers, with those of a `relayed` reply, unless they have gone already. */
  begin(relayed?: WireHeaders): void {
    const stream = this.#stream;
    if (this.#isEnded || stream.closed || stream.headersSent) return;
    stream.respond(replyHeaders(withRelayed(this.#metadata, relayed)), WITH_TRAILERS);
  }

  /** A message that comes after the status is dropped. */
  #write(message: Outgoing, refundBytes: number): void {
    const stream = this.#stream;
    if (this.#isEnded || stream.closed) return;
    const pieces = message.length > SMALL_BYTES ? framedPieces(message) : [frame(message)];
    const last = pieces.pop();
    this.begin();
    this.#unsent++;
    this.#timer.start();
    if (pieces.length > 0) stream.cork();
    for (const piece of pieces) stream.write(piece);
    stream.write(last, () => this.#onSent(refundBytes));
    if (pieces.length > 0) stream.uncork();
  }

  /**
   * Sends the status, with what else a relayed `reply` has, after the messages that are on their way. The timer then runs until the stream closes,
   * because a caller that never ends its side would keep the connection from going idle.
   */
  end(reply: WireReply): void {
    const stream = this.#stream;
    if (reply.headers) this.begin(reply.headers);
    if (reply.body) this.write(reply.body);
    const metadata = withRelayed(this.#metadata, reply.trailers);
    this.#isEnded = true;
    if (stream.closed) return;
    this.#timer.start();
    if (!stream.headersSent) stream.respond(trailersOnly(metadata, reply), { endStream: true });
    else stream.once("wantTrailers", () => stream.sendTrailers(replyTrailers(metadata, reply))).end();
  }

  #onSent(refundBytes: number): void {
    this.memory?.refund(refundBytes);
    if ((--this.#unsent > 0 || this.#isEnded) && !this.#stream.destroyed) this.#timer.restart();
    else this.#timer.stop();
  }
}
