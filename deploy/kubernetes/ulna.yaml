# Replicas of Ulna behind a Service, for k3s or any Kubernetes from 1.30. See docs/containers.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ulna
spec:
  # No `replicas`: each `kubectl apply` would undo the autoscaler's choice.
  selector:
    matchLabels: {app.kubernetes.io/name: ulna}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ulna}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 100 # the preStop sleep, receive_timeout and answer_timeout
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: ulna}
      containers:
        - name: ulna
          image: localhost/ulna:latest
          imagePullPolicy: IfNotPresent
          env:
            - {name: ULNA_LOG_FORMAT, value: json}
            # The memory limit must hold a model twice, during an update, and max_request_memory (256 MiB).
            - {name: ULNA_MAX_MODEL_MEMORY, value: 256MiB}
            - name: ULNA_API_KEY
              valueFrom:
                secretKeyRef: {name: ulna, key: api-key}
            - {name: ULNA_PUBLIC_MONITORING, value: "yes"} # Prometheus sends no key
          ports:
            - {name: http, containerPort: 8000}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
          resources:
            requests: {cpu: "1", memory: 256Mi}
            limits: {cpu: "2", memory: 1Gi} # `workers` and `threads` follow the CPU limit
          startupProbe: # five minutes to load and warm the models
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # Ulna stops listening at SIGTERM, so the Service must have let go of the pod by then.
            preStop:
              sleep: {seconds: 5}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        # The same models on every node. Any other volume will do, such as a claim on shared storage.
        - name: models
          hostPath: {path: /var/lib/ulna/models, type: DirectoryOrCreate}
---
apiVersion: v1
kind: Service
metadata:
  name: ulna
spec:
  selector: {app.kubernetes.io/name: ulna}
  ports:
    - {name: http, port: 8000, targetPort: http}
  sessionAffinity: ClientIP # a sequence's state is in one pod
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: ulna
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: ulna}
  minReplicas: 2
  maxReplicas: 6
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ulna
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: ulna}
