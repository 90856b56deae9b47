"""The `bench` and `tune` commands: latency, throughput and where the time goes."""
