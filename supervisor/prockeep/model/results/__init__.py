"""What operations return. Each module is loaded only by the commands that need it."""
