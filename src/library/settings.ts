// biome-ignore-all format: written by `npm run schema`

export interface RelaySettings {
  url: string;
  /** Paths to relay, with all below them, even where the sidecar has a route */
  paths?: string | ReadonlyArray<string>;
}

export interface TlsSettings {
  /** A PEM certificate, followed by its chain */
  cert: string;
  key: string;
  /** Callers must show a certificate that one of these CAs signed */
  clientCa?: string;
}

export interface ListenersSettings {
  /** Where TF Serving gRPC replies hold numbers: float_val and the like, tensor_content, or both. Unless set: both when the upstream is OVMS, else typed. */
  replyForm?: "typed" | "content" | "both";
  /** The keys of v1 REST metadata: TF Serving's model_spec, OVMS's modelSpec, or both side by side (the default). */
  metadataSpelling?: "tfserving" | "ovms" | "both";
  /** Whether a KServe gRPC reply has its request's form, as from MLServer (the default), or is always raw, as from Triton and OVMS. */
  kserveContents?: "mirror" | "raw";
  /** Whether ModelStreamInfer wraps its replies, as Triton does (the default), or sends them bare, as MLServer does. */
  kserveStream?: "wrapped" | "bare";
  /** By output name, the label of each class, which KServe's classification extension appends. */
  kserveClassLabels?: Record<string, ReadonlyArray<string>>;
  protocol: "grpc" | "rest";
  host?: string;
  port?: string | number;
  /** A Unix socket, in place of a port */
  path?: string;
  /** Where HTTP requests go that the sidecar does not translate */
  relay?: string | RelaySettings;
  /** In place of the top-level tls; false for none */
  tls?: false | TlsSettings | null;
}

export interface TokensSettings {
  env: string;
}

export interface AuthTokensSettings {
  file: string;
}

export interface AuthSettings {
  /** Bearer tokens, one of which every call but a probe must carry */
  tokens: ReadonlyArray<string | TokensSettings | AuthTokensSettings>;
}

export interface TracingSettings {
  /** A collector's OTLP/HTTP address, with its path: http://HOST:4318/v1/traces */
  url: string;
  serviceName?: string;
  /** The share of calls traced, among those that bring no trace context */
  sampleRatio?: number;
}

export interface LimitsSettings {
  maxMessageBytes?: string | number;
  maxRank?: string | number;
  maxInFlightCalls?: string | number;
  maxInFlightBytes?: string | number;
  /** For one request or reply to cross the wire */
  transferTimeoutMs?: string | number;
  /** For a connection that has no call on it */
  idleTimeoutMs?: string | number;
}

export interface ShutdownSettings {
  /** How long calls are still accepted once readiness fails */
  delayMs?: string | number;
  /** How long the calls in flight then have to finish */
  graceMs?: string | number;
}

export interface StoreSettings {
  /** memory (the default), a directory, s3://BUCKET/PREFIX or ipfrs+grpc://HOST:PORT */
  url?: string;
  /** All objects together: 1 GiB in memory, and no quota in a directory, unless given */
  maxBytes?: string | number;
  /** One object in any store but memory */
  maxObjectBytes?: string | number;
  /** How long inference outputs last, and in memory every object */
  ttlMs?: string | number;
}

export interface RetrySettings {
  /** Including the first; 1 is no retries */
  attempts?: string | number;
  /** The longest wait before the first retry; it doubles */
  backoffMs?: string | number;
  /** Retries earned by a hundred calls */
  budgetPercent?: string | number;
}

export interface EjectionSettings {
  /** Failures to connect, in a row, that eject a replica */
  failures?: string | number;
  /** The pause between health probes of one replica */
  probeMs?: string | number;
}

export interface UpstreamTlsSettings {
  /** The CAs to trust, in place of Node's own */
  ca?: string;
  /** The sidecar's certificate, for mutual TLS */
  cert?: string;
  key?: string;
  /** The name that the upstream's certificate must have */
  serverName?: string;
}

export interface CredentialsSettings {
  /** Sent as a bearer token */
  token?: string | TokensSettings | AuthTokensSettings;
  /** From a header's name to its value */
  headers?: Record<string, string | TokensSettings | AuthTokensSettings>;
}

export interface ImageSettings {
  /** Decodes as OVMS does: BGR, with the file's own channels and bit depth */
  preset?: "ovms";
  color?: "rgb" | "bgr" | "gray";
  /** Height and width; by default the target's, where they are fixed */
  size?: ReadonlyArray<unknown>;
  layout?: "NHWC" | "NCHW";
  mean?: number | ReadonlyArray<number>;
  scale?: number | ReadonlyArray<number>;
  maxPixels?: string | number;
}

export interface InputsSettings {
  /** The target's name for the tensor */
  name?: number | string;
  reshape?: ReadonlyArray<number>;
  batchAxis?: "add" | "drop";
  transpose?: string;
  dtype?: "bool" | "int8" | "int16" | "int32" | "int64" | "uint8" | "uint16" | "uint32" | "uint64" | "float16" | "bfloat16" | "float32" | "float64" | "string";
  image?: ImageSettings;
  /** Table columns to pack into one matrix */
  columns?: ReadonlyArray<number | string>;
}

export interface OutputsSettings {
  /** The target's name for the tensor */
  name?: number | string;
  reshape?: ReadonlyArray<number>;
  batchAxis?: "add" | "drop";
  transpose?: string;
  dtype?: "bool" | "int8" | "int16" | "int32" | "int64" | "uint8" | "uint16" | "uint32" | "uint64" | "float16" | "bfloat16" | "float32" | "float64" | "string";
}

export interface ConstantsSettings {
  dtype: "bool" | "int8" | "int16" | "int32" | "int64" | "uint8" | "uint16" | "uint32" | "uint64" | "float16" | "bfloat16" | "float32" | "float64" | "string";
  shape?: ReadonlyArray<number>;
  value: unknown;
}

export interface BatchingSettings {
  maxRows: string | number;
  maxDelayMs?: string | number;
}

export interface SignatureInputsSettings {
  dtype?: "bool" | "int8" | "int16" | "int32" | "int64" | "uint8" | "uint16" | "uint32" | "uint64" | "float16" | "bfloat16" | "float32" | "float64" | "string";
  shape?: ReadonlyArray<number | string>;
  optional?: boolean;
  /** The name inside a TensorFlow graph, which SessionRun callers use */
  graphName?: string;
  kind?: "tensor" | "text" | "json" | "file" | "series" | "table" | "opaque";
  /** Of a file */
  mediaType?: string;
}

export interface SignatureSettings {
  inputs?: Record<string, "bool" | "int8" | "int16" | "int32" | "int64" | "uint8" | "uint16" | "uint32" | "uint64" | "float16" | "bfloat16" | "float32" | "float64" | "string" | SignatureInputsSettings>;
  outputs?: Record<string, "bool" | "int8" | "int16" | "int32" | "int64" | "uint8" | "uint16" | "uint32" | "uint64" | "float16" | "bfloat16" | "float32" | "float64" | "string" | SignatureInputsSettings>;
  /** A lone input is a Bento multipart */
  keyedInputs?: boolean;
  /** A lone output is a Bento multipart */
  keyedOutputs?: boolean;
}

export interface UpstreamSettings {
  dialect?: unknown;
  contentType?: unknown;
  stringContentType?: unknown;
  stream?: unknown;
  compression?: unknown;
  batch?: unknown;
  instancesField?: unknown;
  protocolVersion?: unknown;
  retry?: RetrySettings;
  ejection?: EjectionSettings;
  url: string | ReadonlyArray<string>;
  /** The upstream's name for the model */
  model?: number | string;
  /** The method or signature name for callers that send none */
  method?: number | string;
  /** From a caller's method or signature name to the upstream's */
  methods?: Record<string, number | string>;
  forwardHeaders?: string | ReadonlyArray<string>;
  tls?: UpstreamTlsSettings;
  credentials?: CredentialsSettings;
  /** From a caller's version or label to the target's version; 0 is its default */
  versions?: Record<string, number | string>;
  inputs?: Record<string, string | InputsSettings>;
  outputs?: Record<string, string | OutputsSettings>;
  constants?: Record<string, ConstantsSettings>;
  /** Joins calls that arrive together along their first axis */
  batching?: BatchingSettings;
  dropParameters?: string | ReadonlyArray<string>;
  /** Whether a float may be rounded to a narrower float */
  cast?: "round" | "exact";
  /** The longest that one attempt may take */
  timeoutMs?: string | number;
  /** The target's own signature, in place of its metadata */
  signature?: SignatureSettings;
  /** A JavaScript module that exports "before", "after" or both */
  hooks?: string;
}

export interface RecordSettings {
  dir: string;
  /** The part of all calls to take, from 0 to 1 */
  share?: string | number;
  /** What the folder may hold */
  maxBytes?: string | number;
}

export interface VersionPolicySettings {
  latest: string | number;
}

export interface EmbeddedVersionPolicySettings {
  specific: ReadonlyArray<string | number>;
}

export interface WireSettings {
  /** By input or output, "CALLER:MODEL" axis orders; "*" is the only input */
  layouts?: Record<string, string>;
  /** By input, the shapes that callers may send; "*" is the only input */
  shapes?: Record<string, ReadonlyArray<number | string>>;
  /** The size or range of the batch axis of each input without a shape */
  batchSize?: number | string;
  /** How JPEG and PNG strings are decoded for any input of rank 4 */
  image?: ImageSettings;
}

export interface EmbeddedSettings {
  /** An ONNX file, or a folder of <version>/model.onnx */
  path: string;
  device?: "auto" | "cpu" | "cuda" | "tensorrt" | "webgpu";
  /** Which GPU cuda and tensorrt use; the default is 0 */
  deviceId?: string | number;
  /** CPU threads for one operator; the default is one for each physical core */
  threads?: string | number;
  versionPolicy?: "all" | VersionPolicySettings | EmbeddedVersionPolicySettings;
  /** From a label to a version */
  labels?: Record<string, string | number>;
  /** The most calls that may wait for one version */
  maxQueue?: string | number;
  /** A version's process is restarted when it holds more */
  maxMemoryBytes?: string | number;
  /** The layouts and shapes in which callers meet the model */
  wire?: WireSettings;
  /** From a caller's version or label to the target's version; 0 is its default */
  versions?: Record<string, number | string>;
  inputs?: Record<string, string | InputsSettings>;
  outputs?: Record<string, string | OutputsSettings>;
  constants?: Record<string, ConstantsSettings>;
  /** Joins calls that arrive together along their first axis */
  batching?: BatchingSettings;
  dropParameters?: string | ReadonlyArray<string>;
  /** Whether a float may be rounded to a narrower float */
  cast?: "round" | "exact";
  /** The longest that one attempt may take */
  timeoutMs?: string | number;
  /** The target's own signature, in place of its metadata */
  signature?: SignatureSettings;
  /** A JavaScript module that exports "before", "after" or both */
  hooks?: string;
}

export interface ShadowSettings {
  upstream?: string | ReadonlyArray<string> | UpstreamSettings;
  embedded?: string | EmbeddedSettings;
  /** Where results and mismatches are saved; false for metrics only */
  dir?: false | string | null;
  /** The part of all calls to take, from 0 to 1 */
  share?: string | number;
  /** What the folder may hold */
  maxBytes?: string | number;
  /** Calls that come while this many wait for the shadow are dropped */
  maxInFlight?: string | number;
}

export interface CanarySettings {
  upstream: string | ReadonlyArray<string> | UpstreamSettings;
  /** The percentage of calls that it gets */
  weight: string | number;
  /** Calls with one value of this header or gRPC metadata stay on one side */
  stickyHeader?: string;
}

export interface CompareOutputsSettings {
  /** The absolute tolerance for floats; the default is 1e-5 */
  atol?: number;
  /** The tolerance relative to the expected value; the default is 1e-4 */
  rtol?: number;
  /** Whether NaN equals NaN; the default is true */
  equalNan?: boolean;
  /** False leaves finite floats to minCosine and minTopKAgreement */
  elementwise?: boolean;
  /** The least cosine similarity that passes */
  minCosine?: number;
  /** The k of the top-k agreement; the default is 1 */
  topK?: string | number;
  /** The least top-k agreement that passes */
  minTopKAgreement?: number;
  /** Leaves the output out */
  ignore?: boolean;
}

export interface CompareSettings {
  /** The absolute tolerance for floats; the default is 1e-5 */
  atol?: number;
  /** The tolerance relative to the expected value; the default is 1e-4 */
  rtol?: number;
  /** Whether NaN equals NaN; the default is true */
  equalNan?: boolean;
  /** False leaves finite floats to minCosine and minTopKAgreement */
  elementwise?: boolean;
  /** The least cosine similarity that passes */
  minCosine?: number;
  /** The k of the top-k agreement; the default is 1 */
  topK?: string | number;
  /** The least top-k agreement that passes */
  minTopKAgreement?: number;
  /** Settings for single outputs, by the caller's names */
  outputs?: Record<string, CompareOutputsSettings>;
}

export interface RoutesSettings {
  /** Where TF Serving gRPC replies hold numbers: float_val and the like, tensor_content, or both. Unless set: both when the upstream is OVMS, else typed. */
  replyForm?: "typed" | "content" | "both";
  /** The keys of v1 REST metadata: TF Serving's model_spec, OVMS's modelSpec, or both side by side (the default). */
  metadataSpelling?: "tfserving" | "ovms" | "both";
  /** Whether a KServe gRPC reply has its request's form, as from MLServer (the default), or is always raw, as from Triton and OVMS. */
  kserveContents?: "mirror" | "raw";
  /** Whether ModelStreamInfer wraps its replies, as Triton does (the default), or sends them bare, as MLServer does. */
  kserveStream?: "wrapped" | "bare";
  /** By output name, the label of each class, which KServe's classification extension appends. */
  kserveClassLabels?: Record<string, ReadonlyArray<string>>;
  model: number | string;
  /** The methods or signature names that this route takes; others are refused */
  methods?: string | ReadonlyArray<number | string>;
  /** What callers send and get */
  signature?: SignatureSettings;
  /** Whether a float may be rounded to a narrower float */
  cast?: "round" | "exact";
  /** Whether a call that may have reached the upstream can run again */
  idempotent?: boolean;
  /** In place of the top-level upstream; false for none */
  upstream?: false | string | ReadonlyArray<string> | UpstreamSettings | null;
  /** A model that runs here: the upstream's fallback, or the only target */
  embedded?: string | EmbeddedSettings;
  /** In place of the top-level shadow; false for none */
  shadow?: false | string | ShadowSettings | null;
  /** In place of the top-level canary; false for none */
  canary?: false | CanarySettings | null;
  /** When two replies count as the same, in replay and shadow */
  compare?: CompareSettings;
}

export interface Settings {
  /** Where TF Serving gRPC replies hold numbers: float_val and the like, tensor_content, or both. Unless set: both when the upstream is OVMS, else typed. */
  replyForm?: "typed" | "content" | "both";
  /** The keys of v1 REST metadata: TF Serving's model_spec, OVMS's modelSpec, or both side by side (the default). */
  metadataSpelling?: "tfserving" | "ovms" | "both";
  /** Whether a KServe gRPC reply has its request's form, as from MLServer (the default), or is always raw, as from Triton and OVMS. */
  kserveContents?: "mirror" | "raw";
  /** Whether ModelStreamInfer wraps its replies, as Triton does (the default), or sends them bare, as MLServer does. */
  kserveStream?: "wrapped" | "bare";
  /** By output name, the label of each class, which KServe's classification extension appends. */
  kserveClassLabels?: Record<string, ReadonlyArray<string>>;
  $schema?: string;
  host?: string;
  /** In place of "host", for "port" */
  grpcHost?: string;
  /** In place of "host", for "restPort" */
  restHost?: string;
  /** The port of all gRPC services */
  port?: string | number;
  /** The port of all HTTP routes */
  restPort?: string | number;
  /** More addresses that serve the same */
  listeners?: ReadonlyArray<ListenersSettings>;
  /** Where HTTP requests go that the sidecar does not translate */
  relay?: string | RelaySettings;
  tls?: TlsSettings;
  auth?: AuthSettings;
  /** How many processes `serve` runs on the same ports */
  workers?: string | number;
  logLevel?: "debug" | "info" | "warn" | "error" | "silent";
  /** "auto" is plain on a terminal, and JSON elsewhere */
  logFormat?: "auto" | "json" | "plain";
  /** Exports spans to an OpenTelemetry collector */
  tracing?: TracingSettings;
  /** A file that log lines are also appended to */
  logPath?: string;
  limits?: LimitsSettings;
  shutdown?: ShutdownSettings;
  store?: string | StoreSettings;
  device?: "auto" | "cpu" | "cuda" | "tensorrt" | "webgpu";
  /** Which GPU cuda and tensorrt use; the default is 0 */
  deviceId?: string | number;
  /** CPU threads for one operator; the default is one for each physical core */
  threads?: string | number;
  /** A folder of NAME/<version>/model.onnx, each NAME of which is served */
  repository?: string;
  /** How often model folders are looked at; 0 is never */
  pollMs?: string | number;
  /** Serves every model name, and each route that has no upstream of its own */
  upstream?: string | ReadonlyArray<string> | UpstreamSettings;
  /** Saves live calls and their replies as cases */
  record?: string | RecordSettings;
  /** A candidate that gets copies of live calls, to compare its replies */
  shadow?: string | ShadowSettings;
  /** A second upstream that answers a share of live calls */
  canary?: CanarySettings;
  /** When two replies count as the same, in replay and shadow */
  compare?: CompareSettings;
  routes?: ReadonlyArray<RoutesSettings>;
}
