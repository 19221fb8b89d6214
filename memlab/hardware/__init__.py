"""What a model costs on a device: profiles, estimates from a physical model, and measurements."""
