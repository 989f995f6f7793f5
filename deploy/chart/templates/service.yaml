{{- if or (eq .Values.mode "standalone") .Values.app.ports -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "tensorferry.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  {{- if .Values.service.headless }}
  clusterIP: None
  {{- end }}
  selector:
    {{- include "tensorferry.selector" . | nindent 4 }}
  ports:
    {{- if eq .Values.mode "standalone" }}
    - { name: grpc, port: {{ .Values.config.port }}, targetPort: grpc }
    - { name: rest, port: {{ .Values.config.restPort }}, targetPort: rest }
    {{- range .Values.config.listeners }}
    {{- if .port }}
    - { name: {{ .protocol }}-{{ .port }}, port: {{ .port }} }
    {{- end }}
    {{- end }}
    {{- else }}
    {{- toYaml .Values.app.ports | nindent 4 }}
    {{- end }}
{{- end }}
