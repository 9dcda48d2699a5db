"""Write a delivered model's networks in inference formats, and verify them."""
