// One call from its admission to its end, whichever of the handler, the caller and a timer ends it.

import type { IncomingHttpHeaders, ServerHttp2Stream } from "node:http2";
import type { CallRecord } from "../../../ir/call-record.js";
import { FerryError } from "../../../ir/error.js";
import type { WireReply } from "../../../ir/relay/wire.js";
import { Abortable } from "../../../support/call-signal.js";
import type { Ticket } from "../../admission.js";
import type { ListenOptions } from "../../listener.js";
import { statusOf } from "./reply-headers.js";
import { ReplyWriter } from "./reply-writer.js";
import { encodingOf } from "./request-headers.js";
import { RequestReader } from "./request-reader.js";
import type { GrpcRoute } from "./routes.js";
import { TransferTimer } from "./transfer-timer.js";

/**
 * A call ends once, and the first ending stands. The handler ends it with `end`. Anything else (a reset, the
 * deadline, a refused or late message) also aborts `signal`, which tells the handler to stop.
 */
export class ServerCall {
  readonly signal = new Abortable();
  readonly replies: ReplyWriter;
  readonly #stream: ServerHttp2Stream;
  readonly #options: ListenOptions;
  readonly #sendTimer: TransferTimer;
  #ticket: Ticket | undefined;
  #requests: RequestReader | undefined;
  #deadlineMs = Number.POSITIVE_INFINITY;
  #deadlineTimer: NodeJS.Timeout | undefined;
  #isEnded = false;

  constructor(stream: ServerHttp2Stream, options: ListenOptions) {
    this.#stream = stream;
    this.#options = options;
    this.#sendTimer = new TransferTimer(options.admission.limits, this.#onUnread);
    this.replies = new ReplyWriter(stream, this.#sendTimer);
    // After a reset whose code is NO_ERROR, Node puts off "close" until the request is read, but not "aborted".
    stream.on("aborted", this.#onReset).on("finish", this.#release).on("close", this.#onClose);
  }

  /** Takes a place among the calls in flight, or throws, and begins to read. */
  admit(
    route: GrpcRoute,
    fields: IncomingHttpHeaders,
    deadlineMs: number | undefined,
    record: CallRecord | undefined,
  ): RequestReader {
    const ticket = this.#options.admission.admit(route.probe);
    this.#ticket = ticket;
    this.replies.memory = ticket.memory;
    if (deadlineMs !== undefined) {
      this.#deadlineMs = deadlineMs;
      this.#deadlineTimer = setTimeout(() => this.#expire(record), Math.max(0, deadlineMs - Date.now()));
    }
    const encoding = encodingOf(fields);
    this.#requests = new RequestReader(
      { stream: this.#stream, route, encoding, ticket, record, signal: this.signal, refuse: this.abort },
      this.#options,
    );
    return this.#requests;
  }

  /** Sends the status, or the whole of a relayed reply. The call keeps its place until the reply has left. */
  end(reply: WireReply): void {
    if (this.#isEnded) return;
    this.#isEnded = true;
    clearTimeout(this.#deadlineTimer);
    this.#requests?.stop();
    // Discarding the rest of the request lets a client that writes before it reads see the status.
    this.#stream.resume();
    this.replies.end(reply);
  }

  /** Ends the call from outside its handler. */
  readonly abort = (error: FerryError): void => {
    if (this.#isEnded) return;
    this.end(statusOf(error));
    if (!this.replies.hasUnsent) this.#release();
    this.signal.abort(error);
  };

  /** The status leaves before the handler has stopped, so the record is told here, and names the side that was late. */
  #expire(record: CallRecord | undefined): void {
    const error = deadlinePassed();
    record?.fail(error);
    this.abort(error);
  }

  readonly #release = (): void => this.#ticket?.close();

  /** A client resets a call at its deadline too, and that may get here before the timer fires. */
  readonly #onReset = (): void => {
    if (this.#isEnded) return;
    const isLate = Date.now() >= this.#deadlineMs;
    this.abort(isLate ? deadlinePassed() : new FerryError("CANCELLED", "the caller cancelled the call"));
  };

  /** A status would queue behind what the caller is not reading, so the stream is reset. */
  readonly #onUnread = (error: FerryError): void => {
    this.abort(error);
    this.#stream.destroy(error);
  };

  readonly #onClose = (): void => {
    this.#onReset();
    this.#release();
    this.#sendTimer.stop();
    // A closed stream stays in memory until a full collection, and these would keep the whole call there too.
    this.#stream.off("aborted", this.#onReset).off("finish", this.#release).off("close", this.#onClose);
  };
}

function deadlinePassed(): FerryError {
  return new FerryError("DEADLINE_EXCEEDED", "the caller's deadline passed");
}
