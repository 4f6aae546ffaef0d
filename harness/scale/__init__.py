"""What `scripts/scale` measures, and the clients and meters that it does so with."""
