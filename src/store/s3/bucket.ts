import { S3 } from "@aws-sdk/client-s3";
import type { FerryError } from "../../ir/error.js";
import { type CallSignal, unlessAborted } from "../../support/call-signal.js";
import type { Credentials } from "./credentials.js";
import { credentialsError, type S3Failure, s3Error } from "./error.js";

export interface S3Connection {
  readonly bucket: string;
  readonly endpoint?: string;
  readonly region: string;
  readonly credentials: Credentials;
  readonly maxConnections: number;
}

const CONNECT_TIMEOUT_MS = 5000;
const SILENCE_TIMEOUT_MS = 60_000;

export class S3Bucket {
  readonly name: string;
  readonly #client: S3;
  readonly #credentials: Credentials;

  constructor({ bucket, endpoint, region, credentials, maxConnections }: S3Connection) {
    this.name = bucket;
    this.#credentials = credentials;
    const agent = { keepAlive: true, maxSockets: maxConnections };
    // The library's notice about its future releases would be the one line on stderr that is not JSON.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
    this.#client = new S3({
      // Without these three, the library may ask the instance metadata address.
      credentials,
      region,
      defaultsMode: "standard",
      endpoint,
      ignoreConfiguredEndpointUrls: true,
      forcePathStyle: endpoint !== undefined,
      // Many compatible servers lack the optional checksums. The signature covers each body's SHA-256 anyway.
      requestChecksumCalculation: "WHEN_REQUIRED",
      responseChecksumValidation: "WHEN_REQUIRED",
      requestHandler: {
        connectionTimeout: CONNECT_TIMEOUT_MS,
        socketTimeout: SILENCE_TIMEOUT_MS,
        httpAgent: agent,
        httpsAgent: agent,
      },
    });
  }

  /** Fails with the signal's reason or a FerryError, whose cause is the library's own error. */
  async call<T>(
    signal: CallSignal,
    send: (client: S3, options: { abortSignal: AbortSignal }) => Promise<T>,
  ): Promise<T> {
    // Asked for apart, so that a failure to renew them is not taken for the bucket's.
    await unlessAborted(
      this.#credentials().catch((error: S3Failure) => Promise.reject(credentialsError(error))),
      signal,
    );
    signal.throwIfAborted();
    const request = new AbortController();
    const abort = (): void => request.abort(signal.reason);
    signal.addEventListener("abort", abort);
    try {
      return await send(this.#client, { abortSignal: request.signal });
    } catch (error) {
      signal.throwIfAborted();
      throw s3Error(error as S3Failure);
    } finally {
      signal.removeEventListener("abort", abort);
    }
  }

  close(): void {
    this.#client.destroy();
  }
}

export function statusOf(error: unknown): number | undefined {
  return ((error as FerryError).cause as S3Failure | undefined)?.$metadata?.httpStatusCode;
}
