"""A sensor's raw packets. Transports give a `Batch`, and `PacketStream` turns batches into sweeps."""
