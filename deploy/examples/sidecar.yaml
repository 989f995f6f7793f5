# An app that calls TF Serving on 127.0.0.1:8500, and is answered by Triton.
mode: sidecar
config:
  upstream: kserve+grpc://triton:8001
app:
  containers:
    - name: app
      image: registry.example.com/app:1.0
      securityContext:
        runAsUser: 1000
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
  ports:
    - { name: http, port: 80, targetPort: 8080 }
