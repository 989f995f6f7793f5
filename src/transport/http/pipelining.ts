// Gives the requests of one connection their turns. A client may write any number of them without reading a reply, and
// Node would start them all.
import type { ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { MemoryAccount, MemoryBudget } from "../../ir/memory/budget.js";

const MAX_OPEN_REQUESTS = 16;
/** The objects of a request that has been parsed. At most one read's worth wait, since the connection is then paused. */
const WAITING_REQUEST_BYTES = 4096;

const PIPELINES = new WeakMap<Socket, Pipeline>();

/** Calls `start` now, or once enough of the connection's earlier requests have been answered. */
export function inTurn(
  budget: MemoryBudget,
  socket: Socket,
  response: ServerResponse,
  start: () => void,
): void {
  const known = PIPELINES.get(socket);
  const pipeline = known ?? new Pipeline(budget, socket);
  if (!known) PIPELINES.set(socket, pipeline);
  pipeline.add(response, start);
}

class Pipeline {
  readonly #budget: MemoryBudget;
  readonly #socket: Socket;
  readonly #waiting: [response: ServerResponse, start: () => void][] = [];
  #memory: MemoryAccount | undefined;
  #open = 0;

  constructor(budget: MemoryBudget, socket: Socket) {
    this.#budget = budget;
    this.#socket = socket;
  }

  add(response: ServerResponse, start: () => void): void {
    if (this.#open < MAX_OPEN_REQUESTS) this.#start(response, start);
    else this.#wait(response, start);
  }

  #wait(response: ServerResponse, start: () => void): void {
    try {
      this.#memory ??= this.#openAccount();
      this.#memory.charge(WAITING_REQUEST_BYTES);
      this.#waiting.push([response, start]);
      this.#socket.pause();
    } catch {
      // A refusal would have to wait its turn too.
      this.#socket.destroy();
    }
  }

  #start(response: ServerResponse, start: () => void): void {
    this.#open++;
    response.once("close", this.#onAnswered);
    start();
  }

  readonly #onAnswered = (): void => {
    this.#open--;
    const next = this.#socket.destroyed ? undefined : this.#waiting.shift();
    if (!next) return;
    this.#memory?.refund(WAITING_REQUEST_BYTES);
    this.#start(...next);
    if (this.#waiting.length === 0) this.#socket.resume();
  };

  #openAccount(): MemoryAccount {
    const memory = this.#budget.open();
    // Node resumes a connection after each request that it has parsed.
    this.#socket.on("resume", () => this.#waiting.length > 0 && this.#socket.pause());
    this.#socket.once("close", () => memory.close());
    return memory;
  }
}
