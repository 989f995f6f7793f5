import { type CallContext, contextWith } from "../../ir/backend.js";
import { invalid, toFerryError } from "../../ir/error.js";
import { limitsOf } from "../../ir/limits.js";
import type { Services } from "../translator.js";
import { getTensor, sliceTensor } from "./download.js";
import { toStreamError } from "./stream-error.js";
import { uploadedFile } from "./upload.js";
import { uploadEnd } from "./upload-end.js";
import type {
  PutTensorRequest,
  PutTensorResponse,
  TensorMetadata,
  TensorStreamRequest,
  TensorStreamResponse,
} from "./wire.js";

type Responses = AsyncIterable<Partial<TensorStreamResponse>>;

/** Requests have no ids, so each gets exactly one answer, in order. The next is read only once that is sent. */
export async function* streamTensors(
  requests: AsyncIterable<TensorStreamRequest>,
  services: Services,
  context: CallContext,
): Responses {
  const inbox = new Inbox(requests);
  for (let request = await inbox.take(); request; request = await inbox.take()) {
    // A client may follow a put, such as that of an empty tensor, with a chunk of no bytes.
    if (request.put && !request.put.metadata && !request.put.chunk?.length) continue;
    const memory = context.memory?.part();
    try {
      yield* answer(request, inbox, services, contextWith(context, { memory }));
    } catch (error) {
      context.signal.throwIfAborted();
      const record = context.record?.part();
      record?.fail(error);
      record?.end();
      yield { error: toStreamError(toFerryError(error)) };
      // The rest of a failed put is already on its way, and has had its answer.
      if (request.put) while (isChunk(await inbox.peek())) await inbox.take();
    } finally {
      memory?.close();
    }
  }
}

async function* answer(
  { get, slice, put }: TensorStreamRequest,
  inbox: Inbox,
  services: Services,
  context: CallContext,
): Responses {
  if (get) for await (const chunk of getTensor(get, services, context)) yield { chunk };
  else if (slice) for await (const chunk of sliceTensor(slice, services, context)) yield { chunk };
  else if (put?.metadata) yield { put: await putTensor(put.metadata, inbox, services, context) };
  else
    throw invalid(
      put
        ? "a chunk came with no put open; a put starts with metadata and ends at its length"
        : "the request has none of get, put and slice",
    );
}

async function putTensor(
  metadata: TensorMetadata,
  inbox: Inbox,
  { store, limits }: Services,
  context: CallContext,
): Promise<PutTensorResponse> {
  const isWhole = uploadEnd(metadata, limitsOf(limits, context));
  let answered = false;

  // Any other request cuts the upload short, and stays in the inbox for its own answer.
  async function* messages(): AsyncIterable<PutTensorRequest> {
    yield { metadata, chunk: null };
    for (let chunk: Uint8Array = new Uint8Array(); !isWhole(chunk); ) {
      const next = await inbox.peek();
      // A store that reads ahead may fail during this wait. The next request must then stay in the inbox.
      if (answered || !isChunk(next)) return;
      void inbox.take();
      chunk = next.put.chunk ?? new Uint8Array();
      yield next.put;
    }
  }

  try {
    const { cid, sizeBytes } = await store.put(uploadedFile(messages(), limitsOf(limits, context)), context);
    return { cid, size: sizeBytes };
  } finally {
    answered = true;
  }
}

function isChunk(
  request: TensorStreamRequest | undefined,
): request is TensorStreamRequest & { put: PutTensorRequest } {
  return Boolean(request?.put && !request.put.metadata);
}

/** The requests, with a look at the next one. Undefined is their end. */
class Inbox {
  readonly #requests: AsyncIterator<TensorStreamRequest, undefined>;
  #next?: Promise<TensorStreamRequest | undefined>;

  constructor(requests: AsyncIterable<TensorStreamRequest>) {
    this.#requests = requests[Symbol.asyncIterator]();
  }

  peek(): Promise<TensorStreamRequest | undefined> {
    this.#next ??= this.#requests.next().then(({ value }) => value);
    return this.#next;
  }

  take(): Promise<TensorStreamRequest | undefined> {
    const next = this.peek();
    this.#next = undefined;
    return next;
  }
}
