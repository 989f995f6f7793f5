import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingHttpHeaders } from "node:http";
import { Client, credentials, Metadata } from "@grpc/grpc-js";
import { onTestFinished } from "vitest";
import { type Model, tensorOf, UPSTREAMS } from "../peers/index.js";
import { scratchFile } from "../support/sidecar.js";

export const X = tensorOf("float32", [1, 2], [1.5, -2]);

export function echoModel(name = "x"): Model {
  const specs = { [name]: { dtype: "float32" as const, shape: [-1, 2] } };
  return { signature: { inputs: specs, outputs: specs }, run: (inputs) => inputs };
}

export async function upstreamFor(scheme: string, models = { m: echoModel() } as Record<string, Model>) {
  const running = await UPSTREAMS.find(({ name }) => name === scheme).start(models);
  onTestFinished(() => running.stop());
  return running;
}

/** Settings that send the log to a file, and a way to read it. */
export function fileLog(logLevel = "warn") {
  const logPath = scratchFile("log");
  const text = () => readFileSync(logPath, "utf8");
  const lines = () =>
    text()
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  return { settings: { logLevel, logPath }, text, lines };
}

export const bearer = (token: string) => ({ authorization: `Bearer ${token}` });

/** The status of a call with one message, as bytes. */
export function grpcStatus({ grpcAddress }, path: string, headers = {}, message = Buffer.alloc(0)) {
  const client = new Client(grpcAddress, credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
  const metadata = Metadata.fromHttp2Headers(headers);
  const call = client.makeBidiStreamRequest(
    path,
    (bytes: Buffer) => bytes,
    (bytes) => bytes,
    metadata,
  );
  call
    .on("error", () => {})
    .resume()
    .end(message);
  return new Promise((resolve) => call.on("status", ({ code }) => resolve(code))).finally(() =>
    client.close(),
  );
}

export const V2_BODY = { inputs: [{ name: "x", datatype: "FP32", shape: [1, 2], data: [1.5, -2] }] };

/** A v2 REST server that notes each request, and refuses every inference in words that quote its body. */
export async function recordingUpstream() {
  const seen: { url: string; headers: IncomingHttpHeaders }[] = [];
  const server = createServer(async (request, response) => {
    seen.push({ url: request.url, headers: request.headers });
    const error = `cannot take ${Buffer.concat(await request.toArray())}`;
    response.writeHead(request.method === "GET" ? 501 : 500).end(JSON.stringify({ error }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { seen, url: `kserve+http://127.0.0.1:${server.address().port}` };
}
