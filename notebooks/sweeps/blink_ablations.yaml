# The ablations of the BLINK paper (arXiv 2404.12390): captions in place of the images, and the colour and size
# of the markers. The local model only stands in for yours, which you name here or on the command line:
#
#   benchlib sweep blink_ablations -p model openai:NAME --dry-run
out: runs/blink_ablations
parameters:
  data: hub
grid:
  model:
    - local:HuggingFaceTB/SmolVLM-256M-Instruct
  experiment:
    - {notebook: blink}
    - {notebook: caption_baseline}
    - {notebook: marker_color, colors: [red, gray]}
    - {notebook: marker_size, radii: [5, 10, 15]}
