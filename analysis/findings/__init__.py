"""What every kind of finding shares: its states, its write plan, and its way to a channel."""
