import { TF_DTYPES } from "../servers/tfserving.js";
import { lockedVersion } from "../support/environments.js";
import type { RealClient } from "../support/peer.js";

export const clients: RealClient[] = ["TF Serving Predict", "TF Serving SessionRun"].map((name) => ({
  name,
  peer: `tensorflow-serving-api ${lockedVersion("tensorflow", "tensorflow-serving-api")}`,
  environment: "tensorflow",
  script: "clients/tfserving.py",
  dtypes: TF_DTYPES,
}));
