PostProcess:
  name: CTCLabelDecode
  character_dict:
  - '#'
  - a
  - ' '
