// One call to an upstream, on the call object of grpc-js's channel. grpc-js calls that opaque, so its version is pinned.
// Its Client would add a stack trace, an emitter and interceptors to each call, and read sixteen replies ahead.

import type { Readable } from "node:stream";
import {
  type ChannelInterface,
  type InterceptingListener,
  type Metadata,
  status as Status,
  type StatusObject,
} from "@grpc/grpc-js";
import type { CallContext } from "../../../ir/backend.js";
import { asReplyError, tooLarge } from "../../../ir/error.js";
import type { Limits } from "../../../ir/limits.js";
import { ITEM_BYTES } from "../../../ir/memory/charge.js";
import { MAX_TIMER_MS } from "../../../support/clock.js";
import { Deframer, type Framed, type FrameEvents, PLAIN } from "../framing.js";
import type { Outgoing } from "../method.js";
import { READ_AHEAD_BYTES, WINDOW_BYTES } from "../window.js";
import { asBuffer } from "./as-buffer.js";
import { badReply } from "./failure.js";
import { letGo, takeReplyBytes } from "./reply-bytes.js";
import type { Watch } from "./reply-watch.js";

/** A lone request, or a stream of them. */
export type Sent = Outgoing | AsyncIterable<Outgoing>;

export interface CallPlan {
  readonly channel: ChannelInterface;
  readonly path: string;
  readonly metadata: Metadata;
  readonly context: CallContext;
  readonly watch: Watch;
  readonly limits: Limits;
}

/** What a call refers to while it runs. A finished stream stays in memory until a full collection, and this must not. */
interface Running extends Pick<CallPlan, "context" | "watch" | "limits"> {
  /** A message has come, or the call has ended. */
  onChange(): void;
}

/**
 * A request is charged while it is sent. A reply is charged from its prefix until it is taken, and whoever takes it
 * charges for it from then on. While enough replies wait, the stream is paused, and flow control holds the upstream back.
 */
export class ClientCall implements InterceptingListener, FrameEvents {
  /** Set at the end, with the `error` of a call that failed. Replies that came before it can still be taken. */
  ending: { readonly error?: unknown } | undefined;
  readonly #call: ReturnType<ChannelInterface["createCall"]>;
  readonly #isLone: boolean;
  readonly #deframer = new Deframer(this);
  #running: Running | undefined;
  #stream: Readable | undefined;
  #arrived: Framed[] = [];
  #arrivedBytes = 0;
  #chargedBytes = 0;
  /** Lets the sender of a stream go on, once its message has left or the call has ended. */
  #onSent: (() => void) | undefined;
  #isPaused = false;

  /** `isLone` says that it has one reply. A lone request that there is no room for opens no call. It must be closed. */
  constructor(plan: CallPlan, onChange: Running["onChange"], sent: Sent, isLone: boolean) {
    const { channel, path, metadata, context, watch, limits } = plan;
    context.signal.throwIfAborted();
    this.#running = { context, watch, limits, onChange };
    this.#isLone = isLone;
    const isStream = Symbol.asyncIterator in sent;
    if (!isStream) this.#charge(sent.length);
    this.#call = channel.createCall(path, deadlineToSend(context), undefined, null, undefined);
    context.signal.addEventListener("abort", this.#onAbort);
    this.#call.start(metadata, this);
    this.#call.startRead();
    if (isStream) this.#sendEach(sent).catch((error: unknown) => this.#fail(error));
    else {
      this.#send(sent);
      this.#call.halfClose();
    }
  }

  take(): Framed | undefined {
    const message = this.#arrived.shift();
    if (!message) return undefined;
    this.#arrivedBytes -= message.bytes.length + ITEM_BYTES;
    this.#refund(message.bytes.length + ITEM_BYTES);
    if (this.#isPaused && this.#arrivedBytes < READ_AHEAD_BYTES) {
      this.#isPaused = false;
      this.#refund(WINDOW_BYTES);
      this.#stream?.resume();
    }
    return message;
  }

  /** Cancels a call that still runs, and lets go of all that it holds. */
  close(): void {
    this.#running?.context.signal.removeEventListener("abort", this.#onAbort);
    this.#refund(this.#chargedBytes);
    this.#running = undefined;
    this.#arrived = [];
    this.#deframer.discard();
    this.#stream?.off("data", this.#onData).resume();
    this.#fail(undefined);
    // An error's stack keeps the variables of its frames.
    this.ending = {};
  }

  onReceiveMetadata(headers: Metadata): void {
    if (this.ending) return;
    this.#running?.watch.onHeaders(headers);
    this.#stream = takeReplyBytes(this.#call, headers)?.on("data", this.#onData);
  }

  /** Only where grpc-js reads the stream itself. */
  onReceiveMessage(message: Buffer): void {
    this.#reading(() => {
      this.onPrefix(PLAIN, message.length);
      this.onMessage(PLAIN, message);
      this.#call.startRead();
    });
  }

  onReceiveStatus(status: StatusObject): void {
    letGo(this.#call);
    // A failure does not wait for the messages before it to be read.
    while (this.#stream?.readableLength) this.#stream.read();
    if (this.ending || !this.#running) return;
    const { watch, onChange } = this.#running;
    watch.onStatus(status);
    if (status.code !== Status.OK) this.ending = { error: watch.failure(status) };
    else if (this.#deframer.isMidMessage) this.ending = { error: badReply("it ends within a message") };
    else this.ending = {};
    this.#onSent?.();
    onChange();
  }

  onPrefix(_flag: number, length: number): void {
    const { maxMessageBytes } = (this.#running as Running).limits;
    if (this.#isLone && this.#arrived.length > 0) throw badReply("Too many responses received");
    if (length > maxMessageBytes) throw tooLarge(`the message of ${length} bytes`, maxMessageBytes);
    this.#charge(length + ITEM_BYTES);
  }

  onMessage(flag: number, bytes: Buffer): void {
    this.#arrived.push({ flag, bytes });
    this.#arrivedBytes += bytes.length + ITEM_BYTES;
    if (this.#isLone) return;
    if (!this.#isPaused && this.#arrivedBytes >= READ_AHEAD_BYTES) {
      // Node goes on taking in a window's worth.
      this.#charge(WINDOW_BYTES);
      this.#isPaused = true;
      this.#stream?.pause();
    }
    this.#running?.onChange();
  }

  readonly #onData = (chunk: Buffer): void => this.#reading(() => this.#deframer.push(chunk));

  readonly #onAbort = (): void => this.#fail(this.#running?.context.signal.reason);

  /** Writes with back-pressure, and stops early when the server has already answered. */
  async #sendEach(messages: AsyncIterable<Outgoing>): Promise<void> {
    for await (const message of messages) {
      if (this.ending) return;
      this.#charge(message.length);
      await new Promise<void>((resolve) => {
        this.#onSent = resolve;
        this.#send(message);
      });
      if (this.ending) return;
    }
    if (!this.ending) this.#call.halfClose();
  }

  #send(message: Outgoing): void {
    const { length } = message;
    const callback = (): void => {
      this.#refund(length);
      this.#onSent?.();
    };
    this.#call.sendMessageWithContext({ callback }, asBuffer(message));
  }

  /** Ends the call from this side, unless it has ended. */
  #fail(error: unknown): void {
    if (this.ending) return;
    this.ending = { error };
    // grpc-js goes on to open the stream of a call that is cancelled in the turn in which it began.
    setImmediate(() => this.#call.cancelWithStatus(Status.CANCELLED, "Cancelled on client"));
    this.#onSent?.();
    this.#running?.onChange();
  }

  #reading(read: () => void): void {
    if (this.ending) return;
    try {
      read();
    } catch (error) {
      this.#fail(asReplyError(error));
    }
  }

  #charge(bytes: number): void {
    this.#running?.context.memory?.charge(bytes);
    this.#chargedBytes += bytes;
  }

  #refund(bytes: number): void {
    this.#running?.context.memory?.refund(bytes);
    this.#chargedBytes -= bytes;
  }
}

/** grpc-js sets no timer for a deadline that is too far off for one, and throws if `grpc-timeout` cannot hold it. */
function deadlineToSend({ deadlineMs = Number.POSITIVE_INFINITY }: CallContext): number {
  return deadlineMs - Date.now() > MAX_TIMER_MS ? Number.POSITIVE_INFINITY : deadlineMs;
}
