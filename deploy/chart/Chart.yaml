apiVersion: v2
name: tensorferry
description: Lets an unchanged inference client talk to a server of another protocol
version: 0.1.0
appVersion: 0.1.0
# Native sidecar containers are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
