# What `vsrl learn` does unless it is told otherwise. Each section holds options of that trainer, and `batch` is the
# demonstrations or episodes of a step, over all processes. The control `uniform` is trained as `sft` is.

# For a model of under a billion weights. These were chosen by trials with SmolVLM2-256M.
small:
  sft:
    batch: 4
    learning_rate: 5.0e-4
    warmup_steps: 3
    save_steps: 25
  grpo:
    batch: 16
    num_generations: 4
    likelihood: 1
    scale_rewards: none  # the outcome and the reader's gain are then on one scale
    learning_rate: 5.0e-5
    lr_scheduler_type: constant_with_warmup  # since validation decides when it ends
    temperature: 0.7  # a small model writes nonsense at 1
    max_grad_norm: 0.3
    warmup_steps: 3
    max_steps: 200
    validation_steps: 20
    save_steps: 10
