"""The command line: `app` declares the commands, and `commands` carries them out."""
