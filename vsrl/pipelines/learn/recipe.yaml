# What `vsrl learn` does unless it is told otherwise. Each section holds options of that trainer, and `batch` is the
# demonstrations or episodes of a step, over all processes. The control `uniform` is trained as `sft` is.

# For a model of under a billion weights. These were chosen by trials with SmolVLM2-256M.
small:
  sft:
    batch: 4
    lora_layers: 15  # the upper half, which halves the backward pass
    learning_rate: 7.0e-4
    warmup_steps: 3
    save_steps: 25
  grpo:
    batch: 16
    num_generations: 4
    explore: 0  # the search has done that
    resample: 2  # so that it trains on the questions that imitation has left it unsure of
    learning_rate: 5.0e-5
    lr_scheduler_type: constant_with_warmup  # since validation decides when it ends
    temperature: 0.7  # a small model writes nonsense at 1
    max_grad_norm: 0.3
    warmup_steps: 3
    max_steps: 200
    validation_steps: 20
    save_steps: 10

# For any larger one. These have not been tuned here. The rank, the batch of SFT and both rates are those of Unsloth's
# "LoRA fine-tuning Hyperparameters Guide", and the KL term is that of verl's run_qwen2_5_vl-7b_lora.sh.
large:
  sft:
    batch: 16
    lora_r: 32
    lora_alpha: 32
    learning_rate: 2.0e-4
    warmup_steps: 3
    save_steps: 25
  grpo:
    batch: 64
    num_generations: 8
    explore: 0
    resample: 2
    learning_rate: 5.0e-6
    lr_scheduler_type: constant_with_warmup
    beta: 0.01
    temperature: 1.0
    mask_truncated_completions: true
    warmup_steps: 3
    max_steps: 400
    validation_steps: 40
    save_steps: 10
