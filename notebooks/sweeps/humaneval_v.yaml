# The table of the HumanEval-V paper (arXiv 2410.12381): five experiments, with 1 sample for pass@1 and 6 for
# pass@3. The local models only stand in for yours, which you name here or on the command line:
#
#   benchlib sweep humaneval_v -p model openai:NAME -p model ollama:NAME -p coder openai:NAME --dry-run
out: runs/humaneval_v
parameters:
  data: hub
  prompts: upstream  # the authors' wording and rules, for figures to put beside theirs
  protocol: upstream
grid:
  model:
    - local:HuggingFaceTB/SmolVLM-256M-Instruct
  samples: [1, 6]
  experiment:
    - {notebook: v2c}
    - {notebook: v2c, cot: true}
    - {notebook: v2t2c}
    - {notebook: v2t2c, coder: "local:HuggingFaceTB/SmolVLM2-500M-Video-Instruct"}
    - {notebook: gt_t2c}
