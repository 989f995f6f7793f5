apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tensorferry.metadata" . | nindent 2 }}
data:
  tensorferry.yaml: |
    {{- include "tensorferry.config" . | nindent 4 }}
