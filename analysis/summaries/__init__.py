"""What a language model is told about a finding, and which of its sentences may be shown."""
