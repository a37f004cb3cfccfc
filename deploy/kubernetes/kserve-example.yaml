# Serves the folder `meter` of the volume claim `models`, at /v2/models/meter/infer.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: meter
spec:
  predictor:
    # A sequence's state is in one pod, and KServe does not keep a client there. Scale only a model without state.
    minReplicas: 1
    maxReplicas: 1
    model:
      runtime: ulna
      protocolVersion: v2
      modelFormat: {name: tflite}
      storageUri: pvc://models/meter
