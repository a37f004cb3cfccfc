# Serves the folder `meter` of the volume claim `models`, at /v2/models/meter/infer.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: meter
spec:
  predictor:
    model:
      runtime: ulna
      protocolVersion: v2
      modelFormat: {name: tflite}
      storageUri: pvc://models/meter
