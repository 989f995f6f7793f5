export interface MessageCodec<Decoded, Encodable = Decoded> {
  encode(message: Encodable): Uint8Array;
  decode(bytes: Uint8Array): Decoded;
}

/** One RPC, as both its servers and its clients see it. */
export interface GrpcMethod<Request, Response> {
  /** `/package.Service/Method` */
  readonly path: string;
  readonly request: MessageCodec<Request, Partial<Request>>;
  readonly response: MessageCodec<Response, Partial<Response>>;
}
