"""What the study's team is told: item 9, compliance, the nightly model, and mail."""
