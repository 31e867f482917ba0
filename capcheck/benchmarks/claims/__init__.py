"""Real captions against labels: fitting a profile to them, and scoring the audit on them."""
