"""From written text to phones. An export has a copy, so this imports no Paddle and no Oarlock."""
