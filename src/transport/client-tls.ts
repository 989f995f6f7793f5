import { once } from "node:events";
import { isIP, type Socket } from "node:net";
import { type ConnectionOptions, checkServerIdentity, connect } from "node:tls";
import { CallCredentials, ChannelCredentials, type experimental } from "@grpc/grpc-js";
import type { Address } from "./address.js";

/** Asked for each new connection, which so gets the certificates of that moment. */
export function clientTlsOptions({ authority, access }: Address): ConnectionOptions {
  const name = access?.serverName ?? authority.replace(/:\d+$/, "").replace(/^\[|\]$/g, "");
  return {
    secureContext: access?.secureContext(),
    // RFC 6066 allows no IP address here.
    servername: isIP(name) ? undefined : name,
    checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
  };
}

/** grpc-js's own credentials keep the certificates that they were made with. */
class FollowedCredentials extends ChannelCredentials {
  readonly #address: Address;

  constructor(address: Address) {
    super();
    this.#address = address;
  }

  override _isSecure(): boolean {
    return true;
  }

  override _equals(other: ChannelCredentials): boolean {
    return other === this;
  }

  override _createSecureConnector(): experimental.SecureConnector {
    return {
      connect: async (plain: Socket) => {
        const socket = connect({ ...clientTlsOptions(this.#address), socket: plain, ALPNProtocols: ["h2"] });
        // A server can still refuse our certificate after this side has finished its handshake.
        socket.on("error", () => {});
        await once(socket, "secureConnect");
        return { socket, secure: true };
      },
      waitForReady: async () => {},
      getCallCredentials: () => CallCredentials.createEmpty(),
      destroy: () => {},
    };
  }
}

export function grpcChannelCredentials(address: Address): ChannelCredentials {
  return address.tls ? new FollowedCredentials(address) : ChannelCredentials.createInsecure();
}
