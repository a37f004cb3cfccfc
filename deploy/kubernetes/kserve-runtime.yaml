# Ulna as a KServe runtime. KServe puts an InferenceService's name wherever .Name stands.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: ulna
spec:
  annotations: {prometheus.kserve.io/port: "8080", prometheus.kserve.io/path: /metrics}
  protocolVersions: [v2]
  # KServe's `tensorflow` means a SavedModel, which Ulna does not read.
  supportedModelFormats:
    - {name: tflite, autoSelect: true}
    - {name: onnx}
    - {name: graphdef, autoSelect: true}
  containers:
    - name: kserve-container
      image: localhost/ulna:latest
      imagePullPolicy: IfNotPresent
      # KServe puts the files in /mnt/models, and its clients ask for the InferenceService's name. Ulna names a
      # model after its folder, so a link gives that name. The InferenceService's `args` go to `ulna serve`.
      command:
        - sh
        - -c
        - ln -sfn /mnt/models /run/ulna/{{.Name}} && exec ulna serve /run/ulna/{{.Name}} "$@"
        - sh
      env:
        - {name: ULNA_LISTEN, value: "0.0.0.0:8080"}
        - {name: ULNA_LOG_FORMAT, value: json}
        - {name: ULNA_MAX_MODEL_MEMORY, value: 256MiB}
        - name: ULNA_API_KEY
          valueFrom:
            secretKeyRef: {name: ulna, key: api-key}
        - {name: ULNA_PUBLIC_MONITORING, value: "yes"} # Prometheus and the readiness probe send no key
      ports:
        - {containerPort: 8080, protocol: TCP}
      volumeMounts:
        - {name: links, mountPath: /run/ulna}
      resources:
        requests: {cpu: "1", memory: 256Mi}
        limits: {cpu: "2", memory: 1Gi}
      readinessProbe:
        httpGet: {path: "/v2/models/{{.Name}}/ready", port: 8080}
        periodSeconds: 5
        timeoutSeconds: 3
      livenessProbe:
        httpGet: {path: /v2/health/live, port: 8080}
        periodSeconds: 10
        timeoutSeconds: 5
      securityContext:
        runAsNonRoot: true
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
  volumes:
    - {name: links, emptyDir: {}}
