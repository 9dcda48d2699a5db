"""Find, read and check a user's recordings. Nothing here imports Paddle."""
