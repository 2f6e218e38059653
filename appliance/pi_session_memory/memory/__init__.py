"""What users ask for: working sets, blocks, search and hydration."""
