"""Fine-tuning a LoRA adapter with TRL."""
