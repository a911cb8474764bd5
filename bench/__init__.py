"""What Dark Factory costs in time, memory and tokens, measured beside its peers."""
