"""When history is sent to the fleet."""
