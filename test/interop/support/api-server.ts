// A real Kubernetes API server and its etcd on loopback, with no kubelet: it validates, and runs nothing.
import { execFile } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { condaPrograms } from "./environments.js";
import { accepts, freePorts, startPeer } from "./process.js";

export async function startApiServer() {
  const bin = await condaPrograms(
    "kubernetes-server=1.34.3",
    "kubernetes-client=1.34.3",
    "etcd=3.4.16",
    "kubernetes-helm=4.2.0",
  );
  const home = mkdtempSync(join(tmpdir(), "kubernetes-"));
  const at = (name: string) => join(home, name);
  // Nothing is inherited, so that no other kubeconfig, cluster or proxy can be reached.
  const env = { HOME: home, KUBECONFIG: at("kubeconfig") };
  const [etcdPort, peerPort, port] = await freePorts(3);
  const [etcdUrl, peerUrl] = [etcdPort, peerPort].map((each) => `http://127.0.0.1:${each}`);
  const token = randomUUID();
  writeFileSync(at("tokens.csv"), `${token},admin,admin,system:masters\n`);
  writeFileSync(
    at("accounts.key"),
    generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs1", format: "pem" }),
  );
  writeFileSync(
    env.KUBECONFIG,
    JSON.stringify({
      apiVersion: "v1",
      kind: "Config",
      "current-context": "test",
      clusters: [
        {
          name: "test",
          cluster: { server: `https://127.0.0.1:${port}`, "certificate-authority": at("apiserver.crt") },
        },
      ],
      users: [{ name: "test", user: { token } }],
      contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    }),
  );

  async function run(program: string, args: string[], input = "") {
    const running = promisify(execFile)(join(bin, program), args, { env });
    running.child.stdin.on("error", () => {}).end(input);
    return (await running).stdout;
  }
  const start = (program: string, flags: object, ready: () => Promise<boolean>) =>
    startPeer(
      join(bin, program),
      Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
      { env, ready },
    );

  const etcd = await start(
    "etcd",
    {
      "listen-client-urls": etcdUrl,
      "advertise-client-urls": etcdUrl,
      "listen-peer-urls": peerUrl,
      "initial-advertise-peer-urls": peerUrl,
      "initial-cluster": `default=${peerUrl}`,
    },
    accepts(etcdPort),
  );
  const server = await start(
    "kube-apiserver",
    {
      "etcd-servers": etcdUrl,
      "bind-address": "127.0.0.1",
      "advertise-address": "127.0.0.1",
      "secure-port": port,
      // The reconciler refuses to advertise a loopback address.
      "endpoint-reconciler-type": "none",
      "cert-dir": home,
      "token-auth-file": at("tokens.csv"),
      "authorization-mode": "RBAC",
      "service-cluster-ip-range": "10.96.0.0/24",
      "service-account-issuer": `https://127.0.0.1:${port}`,
      "service-account-key-file": at("accounts.key"),
      "service-account-signing-key-file": at("accounts.key"),
    },
    async () => (await run("kubectl", ["get", "--raw=/readyz"])) === "ok",
  );

  async function stop() {
    await server.stop();
    await etcd.stop();
    rmSync(home, { recursive: true });
  }
  return { run, stop };
}
