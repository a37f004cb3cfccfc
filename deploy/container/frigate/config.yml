detectors:
  ulna:
    type: deepstack
    api_url: http://ulna:8000/v1/vision/detection
    api_timeout: 0.5 # seconds; a later answer counts as an empty frame

# The size of the crops that Frigate sends. Make it your model's.
model:
  width: 320
  height: 320

mqtt:
  enabled: false

cameras:
  door:
    detect:
      enabled: true
    ffmpeg:
      inputs:
        - path: rtsp://192.0.2.10:554/stream
          roles: [detect]
